// C++ as HIP programs use it. See `suite.h`.

#include "suite.h"

typedef unsigned __int128 u128;

template <typename To, typename From> DEVICE To as(From value) { return __builtin_bit_cast(To, value); }
DEVICE static float number(u32 bits) { return (int)(bits % 20001 - 10000) / 64.0f; }
DEVICE static u32 fold(u64 value) { return value ^ value >> 32; }

template <typename T, typename Join> DEVICE T reduce(T value, Join join) {
  SHARED T partial[64];
  partial[LANE] = value;
  for (u32 step = 32; step > 0; step /= 2) {
    BARRIER;
    if (LANE < step) partial[LANE] = join(partial[LANE], partial[LANE + step]);
  }
  BARRIER;
  return partial[0];
}

KERNEL(reductions) {
  OUT(0) = as<u32>(reduce(number(in[ID]), [](float a, float b) { return a + b; }));
  OUT(1) = fold(reduce((u64)in[ID] * in[ID + 1], [](u64 a, u64 b) { return a > b ? a : b; }));
}

KERNEL(histogram) {
  SHARED u32 bins[16];
  if (LANE < 16) bins[LANE] = 0;
  BARRIER;
  for (u32 index = ID; index < 1024; index += 128) __atomic_fetch_add(&bins[in[index] & 15], 1, __ATOMIC_RELAXED);
  BARRIER;
  OUT(0) = bins[LANE & 15];
  __atomic_fetch_xor(&out[1], in[ID], __ATOMIC_SEQ_CST);
  __atomic_fetch_add((u16 *)&out[2] + (LANE & 1), (u16)in[ID], __ATOMIC_RELAXED);
}

// HIP's headers define this.
LINKED DEVICE void __cxa_pure_virtual() { __builtin_trap(); }

struct Shape {
  DEVICE virtual u32 area(u32 size) const = 0;
};
struct Square : Shape {
  DEVICE u32 area(u32 size) const override { return size * size; }
};
struct Strip : Shape {
  u32 width;
  DEVICE explicit Strip(u32 width) : width(width) {}
  DEVICE u32 area(u32 size) const override { return size * width; }
};

DEVICE static u32 ackermann(u32 m, u32 n) { return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1)); }
DEVICE static u32 twice(u32 value) { return 2 * value; }
DEVICE static u32 swapped(u32 value) { return __builtin_bswap32(value); }
DEVICE u32 (*steps[])(u32) = {twice, swapped};

KERNEL(calls) {
  Square square;
  Strip strip(in[ID + 1]);
  const Shape *shapes[] = {&square, &strip};
  OUT(0) = shapes[in[ID] & 1]->area(in[ID]);
  OUT(1) = ackermann(in[ID] & 1, LANE & 3);
  OUT(2) = steps[in[ID] >> 4 & 1](in[ID]);
}

struct Record {
  u8 kind;
  double weight;
  u16 history[9];
  int small : 5;
  unsigned large : 20;
};

DEVICE __attribute__((noinline)) static Record aged(Record record, u32 by) {
  record.history[by % 9] += by;
  record.weight *= record.small;
  record.large += record.kind;
  return record;
}

KERNEL(records) {
  Record first = {(u8)in[ID], number(in[ID + 1]), {1, 2, 3}, (int)in[ID + 2], in[ID + 3]};
  Record second = aged(aged(first, in[ID + 4]), 2);
  OUT(0) = fold(as<u64>(second.weight));
  OUT(1) = second.history[in[ID] % 9] + first.history[2];
  OUT(2) = second.large - second.small;
}

KERNEL(wide_integers) {
  u128 a = (u128)((const u64 *)in)[ID] << 64 | ((const u64 *)in)[ID + 1], b = a * a >> (in[ID] & 127) | 1;
  OUT(0) = fold(a / b) + fold(a % b >> 64);
  OUT(1) = fold((__int128)a / -(__int128)(b >> 9 | 1));
  OUT(2) = as<u32>((float)b);
  long product;
  OUT(3) = __builtin_mul_overflow((long)b >> 30, (long)a >> 30, &product) + fold(product);
  _BitInt(37) odd = (_BitInt(37))a;
  OUT(4) = fold(odd / ((_BitInt(37))(b & 0xffff)));
}

KERNEL(floats) {
  float a = number(in[ID]), b = number(in[ID + 1]) + 0.001f;
  int exponent;
  OUT(0) = as<u32>(__builtin_fmodf(a, b));
  OUT(1) = as<u32>(__builtin_frexpf(a / b, &exponent)) + exponent;
  OUT(2) = fold(as<u64>(__builtin_sqrt(__builtin_fabs(a / (double)b))));
  OUT(3) = __builtin_lroundf(a) + __builtin_llrint(b);
  OUT(4) = as<u16>((_Float16)((_Float16)a * (_Float16)b));
  OUT(5) = as<u32>(__builtin_fmaf(__builtin_floorf(a), __builtin_copysignf(b, a), __builtin_fminf(a, b)));
  OUT(6) = __builtin_fpclassify(1, 2, 3, 4, 5, __builtin_ldexpf(a, (int)(in[ID] % 300) - 160));
}

KERNEL(blocks) {
  u8 buffer[96] = {};
  u32 length = in[ID] % 40;
  __builtin_memcpy(buffer + 3, (const u8 *)in + ID, length);
  __builtin_memmove(buffer + in[ID + 1] % 9, buffer + 4, length + 5);
  __builtin_memset(buffer + length, ID, in[ID + 2] % 33);
  u32 *grown = (u32 *)__builtin_alloca(4 * (length + 1));
  for (u32 index = 0; index <= length; index++) grown[index] = buffer[2 * index] + 256 * buffer[2 * index + 1];
  u32 hash = 0;
  for (u32 index = length + 1; index-- > 0;) hash = hash * 31 + grown[index];
  OUT(0) = hash;
}

KERNEL(jumps) {
  u32 value = in[ID], count = in[ID + 1] % 20 + 1, trips = (count + 3) / 4;
  switch (count % 4) {
  case 0: do { value = value * 3 + 1;
  case 3: value ^= value >> 7;
  case 2: value += count;
  case 1: value = __builtin_rotateleft32(value, 5);
    } while (--trips > 0);
  }
  if (value & 1) goto odd;
even:
  value = value / 2 + 77;
odd:
  value ^= 0x55;
  if (count-- > 0) goto even;
  OUT(0) = value;
}

struct Entry {
  const char *name;
  const Entry *next;
};
DEVICE const Entry entries[3] = {{"first", &entries[2]}, {"second", entries}, {"third!", &entries[1]}};

KERNEL(tables) {
  const Entry *entry = entries;
  for (u32 hops = in[ID] % 5; hops > 0; hops--) entry = entry->next;
  u32 hash = 0;
  for (const char *letter = entry->name; *letter; letter++) hash = hash * 33 + *letter;
  OUT(0) = hash;
  SHARED u32 common[64];
  u32 own = 0, *places[] = {&own, &common[LANE], &OUT(2)};
  common[LANE] = 0;
  *places[in[ID] % 3] = in[ID];
  OUT(1) = own + 2 * common[LANE];
}
