// Kernels that make LLVM use many different instructions. They are compiled, never run.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define ID __builtin_amdgcn_workitem_id_x()
#define PICK(condition, a, b) ((condition) ? (a) : (b))

// Each body is compiled twice: on values that differ between lanes, and on values that do not.
#define KERNELS(name, T, body)                                                 \
  kernel void name##_lanes(global volatile T *out, global const T *in) {       \
    T a = in[ID], b = in[ID + 100], c = in[ID + 5000];                         \
    out += ID;                                                                 \
    body                                                                       \
  }                                                                            \
  kernel void name##_wave(global volatile T *out, constant T *in, T a, T b) {  \
    T c = in[__builtin_amdgcn_workgroup_id_y()];                               \
    body                                                                       \
  }

#define ANY_NUMBER(T)                                                          \
  out[0] = a + b; out[1] = a - b; out[2] = a * b + c; out[3] = a / b;          \
  out[4] = a * (T)77 + b; out[5] = a * b + (T)99; out[6] = a / (T)7;           \
  out[7] = __builtin_elementwise_min(a, __builtin_elementwise_min(b, c));      \
  out[8] = __builtin_elementwise_max(a, __builtin_elementwise_min(b, c));      \
  out[9] = __builtin_elementwise_min(__builtin_elementwise_max(a, (T)2), (T)9);\
  out[10] = PICK(a < b, c, -a); out[11] = PICK(a == c, b, (T)100); out[12] = PICK(a >= (T)5, a, b);

#define INTEGER(T)                                                             \
  ANY_NUMBER(T)                                                                \
  out[20] = a % b; out[21] = (a << b) + c; out[22] = a >> b; out[23] = (a & b) | (~a & c); \
  out[24] = a ^ b ^ c; out[25] = ~(a | b); out[26] = (a >> (T)3) & (T)15; out[27] = a + b + c; \
  out[28] = __builtin_elementwise_add_sat(a, b); out[29] = __builtin_elementwise_sub_sat(a, b); \
  out[30] = __builtin_elementwise_popcount(a); out[31] = __builtin_elementwise_bitreverse(a); \
  out[32] = __builtin_elementwise_fshl(a, b, c); out[33] = __builtin_elementwise_clzg(a, b); \
  out[34] = __builtin_elementwise_ctzg(a, b); out[35] = a & (T)0x123456789abcdefUL;

#define FLOAT(T)                                                               \
  ANY_NUMBER(T)                                                                \
  out[20] = __builtin_elementwise_fma(-a, __builtin_elementwise_abs(b), c);    \
  out[21] = __builtin_elementwise_sqrt(a); out[22] = __builtin_elementwise_floor(a); \
  out[23] = __builtin_elementwise_ceil(a); out[24] = __builtin_elementwise_trunc(a); \
  out[25] = __builtin_elementwise_rint(a); out[26] = __builtin_elementwise_round(a); \
  out[27] = __builtin_elementwise_copysign(a, b); out[28] = __builtin_elementwise_minimum(a, b); \
  out[29] = __builtin_elementwise_maximum(a, __builtin_elementwise_maximum(b, c)); \
  out[30] = a * (T)0.1 + (T)0.5; out[31] = __builtin_elementwise_canonicalize(a);

#define TRANSCENDENTAL                                                         \
  out[40] = __builtin_elementwise_exp(a); out[41] = __builtin_elementwise_log(a); \
  out[42] = __builtin_elementwise_sin(a); out[43] = __builtin_elementwise_cos(a);

#define CONVERT(T)                                                             \
  out[50] = (T)((char)a * (uchar)b); out[51] = (T)((short)a * (ushort)b); out[52] = (T)((int)a + (uint)b); \
  out[53] = (T)((long)a * (int)b); out[54] = (T)((ulong)a >> 3); out[55] = (T)((half)a * (half)b); \
  out[56] = (T)((float)a * (float)(half)b + (float)c); out[57] = (T)((double)a + b); \
  for (T i = a; i < b; i += c) { if (out[1] == c) break; out[2] = i; }

KERNELS(i8, char, INTEGER(char) CONVERT(char))
KERNELS(u16, ushort, INTEGER(ushort) CONVERT(ushort))
KERNELS(i16, short, INTEGER(short))
KERNELS(i32, int, INTEGER(int) CONVERT(int) out[60] = (long)a * b >> 32; out[61] = __builtin_bswap32(a);)
KERNELS(u32, uint, INTEGER(uint) CONVERT(uint))
KERNELS(i64, long, INTEGER(long) CONVERT(long))
KERNELS(u64, ulong, INTEGER(ulong))
KERNELS(v4u8, uchar4, INTEGER(uchar4))
KERNELS(v2i16, short2, INTEGER(short2))
KERNELS(f16, half, FLOAT(half) TRANSCENDENTAL CONVERT(half))
KERNELS(f32, float, FLOAT(float) TRANSCENDENTAL CONVERT(float) out[60] = __builtin_ldexpf(a, b); out[61] = __builtin_isnan(a) + __builtin_isinf(b);)
KERNELS(f64, double, FLOAT(double) CONVERT(double))
KERNELS(v2f16, half2, FLOAT(half2))
KERNELS(v4f32, float4, FLOAT(float4))

#define ATOMICS(name, space, T, more)                                          \
  kernel void name(global ulong *addresses, global T *out) {                   \
    space T *p = (space T *)addresses[ID];                                     \
    T a = out[ID];                                                             \
    __atomic_fetch_add(p + 1, a, __ATOMIC_RELAXED);                            \
    a = __atomic_fetch_max(p + 2, a, __ATOMIC_ACQUIRE);                        \
    a = __scoped_atomic_fetch_add(p, a, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_DEVICE); \
    more                                                                       \
    out[ID] = a;                                                               \
  }

#define EXCHANGES a = __atomic_exchange_n(p, a, __ATOMIC_RELEASE); a = __sync_val_compare_and_swap(p, a, 7); a = __atomic_fetch_xor(p, a, 0);

ATOMICS(global_i32, global, int, EXCHANGES)
ATOMICS(global_u64, global, ulong, EXCHANGES)
ATOMICS(global_f32, global, float, )
ATOMICS(local_u32, local, uint, EXCHANGES)
ATOMICS(local_f64, local, double, )
ATOMICS(generic_i64, generic, long, EXCHANGES)

__attribute__((noinline)) int called(generic short2 *p, int n) {
  short2 v = p[n];
  v.y = ((generic char *)p)[n * 3];
  p[1] = v;
  return n > 0 ? called(p + 1, n - 1) + v.x : 0;
}

kernel void arrays(global int *out, int n) {
  local int shared[1024];
  local half narrow[256];
  int own[64];
  int16 registers = ((global int16 *)out)[ID];
  for (int i = 0; i < 64; i++) own[out[i] & 63] = i;
  shared[ID] = own[n]; shared[ID + 64] = n; narrow[ID] = n;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  registers[n] = shared[n + ID] + shared[n + ID + 1] + narrow[n];
  switch (out[ID]) {
  case 1: out[1] = registers[out[2]]; break;
  case 5: out[2] = called((generic short2 *)own, n); break;
  case 9: __builtin_trap();
  default: out[3] = __builtin_amdgcn_update_dpp(n, out[ID + 1], 0x111, 15, 15, false) + __builtin_amdgcn_ds_swizzle(n, 0x41f);
  }
  __atomic_fetch_add(out, ID, __ATOMIC_RELAXED);
}
