// Each kernel fills out[id] for 2 workgroups of 96 work-items, from in[i] = 3 * i + 1.

#define ITEM __builtin_amdgcn_workitem_id_x()
#define ID (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + ITEM)
#define KERNEL(name) kernel void name(global uint *out, global uint *in, uint n, local uint *shared)
#define OUTLINED __attribute__((noinline)) static

__attribute__((always_inline)) static void synchronise(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(sizes) { out[ID] = __builtin_amdgcn_grid_size_x() * n + ID; }

KERNEL(reduction) {
  shared[ITEM] = in[ID];
  for (uint step = 64; step > 0; step /= 2) {
    synchronise();
    if (ITEM < step && ITEM + step < 96) shared[ITEM] += shared[ITEM + step];
  }
  synchronise();
  out[ID] = shared[0];
}

KERNEL(big_private_array) {
  uchar bytes[1500];
  for (uint i = 0; i < 40; i++) bytes[i * 37] = i + ID;
  out[ID] = bytes[in[ID] % 40 * 37];
}

KERNEL(indexed_registers) {
  uint16 v = ((global uint16 *)in)[ITEM % 4];
  v[n] = 1000;
  v[(n + ITEM) % 16] += 7;
  out[ID] = v[in[ID] % 16] + v[n + 1];
}

OUTLINED void add_id(generic uint *place) { *place += ID; }
KERNEL(generic_pointers) {
  uint own = 10;
  shared[ITEM] = 20;
  out[ID] = 30;
  add_id(ID % 3 == 0 ? (generic uint *)&own : ID % 3 == 1 ? (generic uint *)&shared[ITEM] : (generic uint *)&out[ID]);
  out[ID] += own * 1000 + shared[ITEM] * 1000000;
}

constant uint primes[] = {2, 3, 5, 7, 11};
global uint variables[2] = {100, 200};
global uint *global pointers[2] = {&variables[1], &variables[0]};
KERNEL(relocated_data) { out[ID] = primes[ID % 5] + *pointers[ID % 2]; }

KERNEL(atomics) {
  local uint *most = shared;
  local float *sum = (local float *)shared + 1;
  if (ITEM == 0) *most = 0, *sum = 0;
  synchronise();
  __atomic_fetch_max(most, in[ID], __ATOMIC_RELAXED);
  __atomic_fetch_add(sum, 0.5f, __ATOMIC_RELAXED);
  __atomic_fetch_add(&out[ID / 96 * 96], ITEM, __ATOMIC_SEQ_CST);
  __atomic_fetch_nand(&in[192 + ID], 6, __ATOMIC_ACQ_REL);
  synchronise();
  out[ID] += *most + (uint)*sum + in[192 + ID];
}

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
KERNEL(narrow_vectors) {
  ushort2 pair = (ushort2)(((global ushort *)in)[2 * ID], ((global ushort *)in)[2 * ITEM + 2]);
  pair = pair.yx * (ushort)n + (pair >> (ushort)1);
  uchar4 bytes = __builtin_astype(pair, uchar4);
  bytes = bytes.wxzy + bytes;
  half2 halves = (half2)((half)bytes.x, (half)bytes.z);
  halves = halves.yx * 2.0h - halves;
  out[ID] = __builtin_astype(bytes, uint) + (int)((float)halves.x * 3.0f + (float)halves.y);
}

KERNEL(neighbours) {
  uint mine = in[ID];
  out[ID] = __builtin_amdgcn_update_dpp(9, mine, 0x111, 15, 15, false)
      + __builtin_amdgcn_ds_swizzle(mine, 0x081f) * 1000;
}
