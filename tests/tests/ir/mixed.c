// Structs, unions, bit fields, vectors and awkward control flow, for the host and the device alike.

typedef unsigned long u64;
typedef unsigned uint4 __attribute__((vector_size(16)));

struct state {
  u64 hash;
  unsigned char tag;
  struct { short low, high; } halves[2];
  unsigned three : 3, eleven : 11;
};

struct large { u64 words[12]; };

union bits { double number; u64 whole; unsigned char bytes[8]; };

static const unsigned primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
static const unsigned *const middle = &primes[4];

static void mix(struct state *state, u64 value) {
  state->hash = (state->hash + value) * 6364136223846793005ul;
  state->hash ^= state->hash >> 31;
}

static struct state advance(struct state state, _Bool backward) {
  state.halves[1].low = state.halves[0].high + (backward ? -1 : 1);
  state.eleven += state.three++;
  mix(&state, state.eleven + state.halves[1].low);
  return state;
}

__attribute__((noinline)) static struct large rotate(struct large in) {
  struct large out = {{in.words[11], in.words[0]}};
  in.words[0] = 99;
  out.words[11] = in.words[1] + in.words[0];
  return out;
}

static int classify(u64 value) {
  switch (value % 23) {
  case 0: case 1: case 2: return -4;
  case 5: value >>= 3; // fall through
  case 7: return value & 15;
  case 9: case 20: break;
  case 13: return 100;
  case 30: __builtin_unreachable();
  default: value += 3;
  }
  return value % 7;
}

u64 run(u64 seed) {
  struct state state = {seed, 1, {{2, 3}, {4, 5}}, 6, 7};
  struct large large = {{seed, 1, 2}};
  union bits bits = {.number = (double)(seed & 0xffff) * 0.25};
  uint4 lanes = {1, 2, 3, (unsigned)seed};
  unsigned counts[8] = {0};
  for (int outer = 0; outer < 9; outer++) {
    int inner = 0;
    do {
      if (state.hash % 5 == 0 || (state.hash % 7 == 0 && inner > 1)) state = advance(state, outer & 1);
      mix(&state, classify(state.hash));
      if (__builtin_expect(state.hash % 61 == 0, 0)) goto done;
      if (state.hash & 2) continue;
      counts[state.hash >> 61] += middle[(int)(state.hash % 7) - 4];
      if (state.hash % 11 == 0) break;
      lanes = lanes * 3 + lanes[2];
    } while (++inner < 5);
    bits.bytes[2] ^= state.hash;
    large = rotate(large);
  }
done:
  mix(&state, bits.whole + lanes[1] + lanes[3] + counts[seed & 7] + large.words[0] + large.words[11]);
  return state.hash;
}
