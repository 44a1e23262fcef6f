// C++ as HIP kernels use it: templates, lambdas, references, a struct argument and shared memory.

#define DEVICE __attribute__((device))

template <typename T> struct Span {
  T *data;
  int length;
  DEVICE T &operator[](int index) const { return data[index]; }
};

struct Total {
  float sum;
  DEVICE Total();
  DEVICE void add(const float &value) { sum += value; }
};

// Clang calls a constructor that is defined apart through an alias.
DEVICE Total::Total() : sum(0) {}

__attribute__((constant)) float weights[4] = {1, 2, 3, 0.1f};

template <typename F> DEVICE void repeat(int count, F step) {
  for (int index = 0; index < count; index++) step(index);
}

__attribute__((global)) void blur(Span<const float> in, float *out, unsigned *finished) {
  __attribute__((shared)) float tile[64];
  int lane = __builtin_amdgcn_workitem_id_x();
  Total total;
  repeat(in.length, [&](int index) { total.add(in[index] * weights[index & 3]); });
  tile[lane] = total.sum;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_nontemporal_store(tile[lane ^ 1] / tile[3], &out[lane]);
  unsigned expected = __hip_atomic_fetch_add(finished, 1, __ATOMIC_RELAXED, 4);
  __atomic_compare_exchange_n(finished, &expected, 0, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  asm volatile("s_nop %0" : : "n"(1));
}
