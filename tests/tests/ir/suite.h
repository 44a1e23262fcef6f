// Lets one kernel be compiled as HIP, as OpenCL, and for the host. Each kernel runs in workgroups of 64,
// reads 1,024 random words from `in`, and writes up to 8 words for each work-item to `out`.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;

#ifdef __OPENCL_C_VERSION__
#define GLOBAL global
#define LINKED
#define DEVICE static
#else
#define GLOBAL
#define LINKED extern "C"
#endif

#ifndef __AMDGCN__
LINKED u32 host_item_id(int axis);
LINKED u32 host_group_id(int axis);
LINKED void host_barrier(void);
#define LANE host_item_id(0)
#define GROUP host_group_id(0)
#define BARRIER host_barrier()
#define SHARED static GLOBAL
#define ENTRY
#else
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define BARRIER \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#ifdef __OPENCL_C_VERSION__
#define SHARED local
#define ENTRY kernel
#else
#define SHARED __attribute__((shared))
#define ENTRY __attribute__((global))
#define DEVICE __attribute__((device))
#endif
#endif

#ifndef DEVICE
#define DEVICE
#endif

#define KERNEL(name) LINKED ENTRY void name(const GLOBAL u32 *in, GLOBAL u32 *out)
#define ID (GROUP * 64 + LANE)
#define OUT(slot) out[8 * ID + (slot)]
