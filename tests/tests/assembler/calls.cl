constant int table[] = {3, 1, 4, 1, 5};
constant char text[] = "tab\t\"quote\"";

__attribute__((noinline)) int pick(int i) { return table[i] + text[i]; }

__attribute__((noinline)) int walk(int n) { return n < 2 ? pick(n) : walk(n - 1) * walk(n - 2); }

kernel void first(global int *out, int n) { out[0] = walk(n); }

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void second(global const float *restrict in, local float *shared, global int *out) {
  shared[__builtin_amdgcn_workitem_id_x()] = in[0];
  __builtin_amdgcn_s_barrier();
  out[0] = pick((int)shared[1]);
}
