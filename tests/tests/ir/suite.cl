// OpenCL's vectors, address spaces and types. See `suite.h`.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "suite.h"

#define AS __builtin_astype
#define CONVERT __builtin_convertvector

DEVICE float4 numbers(const global uint *in) { return CONVERT(*(const global int4 *)in >> 18, float4) / 32.0f; }
DEVICE uint mixed(uint4 words) { return words.x + 3 * words.y + 5 * words.z + 7 * words.w; }

KERNEL(matrix_product) {
  SHARED float left[8][9], right[8][9];
  uint row = LANE / 8, column = LANE % 8;
  float sum = 0;
  for (uint tile = 0; tile < 4; tile++) {
    left[row][column] = in[64 * tile + ID] % 17;
    right[column][row] = in[64 * tile + ID + 300] % 13;
    BARRIER;
    for (uint k = 0; k < 8; k++) sum += left[row][k] * right[k][column];
    BARRIER;
  }
  OUT(0) = AS(sum, uint);
}

KERNEL(sort) {
  SHARED uint keys[64];
  keys[LANE] = in[ID];
  for (uint size = 2; size <= 64; size *= 2) {
    for (uint step = size / 2; step > 0; step /= 2) {
      BARRIER;
      uint other = LANE ^ step, mine = keys[LANE], theirs = keys[other];
      BARRIER;
      keys[LANE] = (mine < theirs) == ((LANE < other) == !(LANE & size)) ? mine : theirs;
    }
  }
  OUT(0) = keys[LANE];
}

KERNEL(vectors) {
  uchar16 bytes = ((const global uchar16 *)in)[ID];
  uchar16 more = __builtin_elementwise_add_sat(bytes, bytes.sfedcba9876543210);
  more[in[ID] & 15] = bytes[in[ID + 1] & 15];
  OUT(0) = mixed(AS(more, uint4));
  short8 shorts = CONVERT(AS(bytes.lo, char8), short8) * (short8)(1, -2, 3, -4, 5, -6, 7, 300);
  OUT(1) = mixed(AS(shorts > (short)9 ? shorts / (short)7 : shorts >> 2, uint4));
  long3 longs = CONVERT(AS(bytes, int4).zxy, long3) * 0x123456789;
  OUT(2) = (longs.x % (longs.y | 1) + longs.z) >> 20;
  OUT(3) = __builtin_reduce_max(shorts) + __builtin_reduce_xor(__builtin_elementwise_popcount(more));
}

KERNEL(floats) {
  float4 a = numbers(in + 4 * ID), b = numbers(in + 4 * ID + 4) + 0.01f;
  OUT(0) = mixed(AS(a.wzyx / b + __builtin_elementwise_sqrt(__builtin_elementwise_abs(a)), uint4));
  OUT(1) = mixed(AS(a < b ? __builtin_elementwise_roundeven(a) : __builtin_elementwise_fmod(a, b), uint4));
  half4 halves = CONVERT(a, half4) + CONVERT(b, half4);
  OUT(2) = mixed(CONVERT(AS(halves, ushort4), uint4));
  double2 wide = CONVERT(a.lo, double2) / CONVERT(b.hi, double2);
  OUT(3) = mixed(AS(wide, uint4)) + (long)(wide.x * 1e9);
}

constant uchar substitution[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};

typedef struct {
  ulong state[5];
  uchar position;
} Sponge;

DEVICE void absorb(Sponge *sponge, const uint *word) {
  ulong *lane = &sponge->state[sponge->position++ % 5];
  *lane = (*lane << 13 | *lane >> 51) ^ *word * (ulong)substitution[*word & 15];
}

KERNEL(hash) {
  Sponge sponge = {{1, 2, 3, 4, 5}, LANE};
  uint count = in[ID] % 12;
  for (uint index = 0; index < count; index++) absorb(&sponge, index & 1 ? (const uint *)&in[ID + index] : (const uint *)&count);
  for (uint index = 0; index < 5; index++) OUT(index) = sponge.state[index] ^ sponge.state[index] >> 32;
}
