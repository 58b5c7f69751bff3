/* The words of copy.h in OpenCL C. */
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef long i64;
typedef uint4 u128;

#define KERNEL(src, dst, arguments)                             \
    __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) \
    void copy_tiles(src, dst, __constant Copy *planned, u64 src_start, u64 dst_start)
#define copy (*planned)
#define ENTER src += src_start, dst += dst_start
#define FUNCTION static inline
#define GLOBAL __global
#define RESTRICT restrict
#define LOCAL __local
#define LOCAL_POINTER __local
#define BLOCK (u32)get_group_id(0)
#define THREAD (u32)get_local_id(0)
#define FOR_THIS_THREAD
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define MUL_HIGH(a, b) mul_hi((u32)(a), (u32)(b))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define WIDEN_HALF(value, bits) value = vload_half(0, (const half *)&bits)
#define NARROW_TO_HALF(bits, value) vstore_half_rte(value, 0, (half *)&bits)
