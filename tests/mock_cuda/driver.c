/* Stands in for libcuda and libnvrtc: two "devices" in host memory, with kernels compiled as C.
 * It shows that restride makes sensible calls, not that a real driver accepts them. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201 };
_Atomic int allocations, pinnings, stream_synchronizations, context_synchronizations, compilations;
uintptr_t waiting_stream;
static __thread int depth;
#define IN_CONTEXT(work) { if (depth != 1) return INVALID_CONTEXT; work; return 0; }

int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuInit(unsigned flags) { return 0; }
int cuGetErrorString(int code, const char **text) { *text = code == OUT_OF_MEMORY ? "out of memory" : "failed"; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 9; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &allocations; return 0; }
int cuMemPoolCreate(void **pool, const void *properties) { *pool = &allocations; return 0; }
int cuMemPoolSetAttribute(void *pool, int attribute, void *value) { return 0; }
int cuCtxPushCurrent_v2(void *context) { depth++; return 0; }
int cuCtxPopCurrent_v2(void **context) IN_CONTEXT(depth--)
int cuCtxSynchronize(void) IN_CONTEXT(context_synchronizations++)
int cuStreamSynchronize(void *stream) IN_CONTEXT(stream_synchronizations++)
int cuEventCreate(void **event, unsigned flags) IN_CONTEXT(*event = malloc(1))
int cuEventRecord(void *event, void *stream) IN_CONTEXT()
int cuEventDestroy_v2(void *event) IN_CONTEXT(free(event))
int cuStreamWaitEvent(void *stream, void *event, unsigned flags) IN_CONTEXT(waiting_stream = (uintptr_t)stream)
int cuMemAllocFromPoolAsync(void **address, size_t bytes, void *pool, void *stream)
    IN_CONTEXT(if (bytes > 1 << 28) return OUT_OF_MEMORY; posix_memalign(address, 256, bytes); allocations++)
int cuMemFreeAsync(void *address, void *stream) IN_CONTEXT(free(address); allocations--)
int cuMemAllocHost_v2(void **start, size_t bytes) IN_CONTEXT(*start = malloc(bytes); pinnings++)
int cuMemFreeHost(void *start) IN_CONTEXT(free(start))
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream) IN_CONTEXT(memset(to, value, bytes))
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) IN_CONTEXT(memcpy(to, from, bytes))
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) IN_CONTEXT(memcpy(to, from, bytes))
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) IN_CONTEXT(memcpy(to, from, bytes))
int cuModuleLoadData(void **module, const char *path) IN_CONTEXT(if (!(*module = dlopen(path, RTLD_NOW))) return 1)
int cuModuleGetFunction(void **function, void *module, const char *name)
    IN_CONTEXT(if (!dlsym(module, name)) return 1; *function = dlsym(module, "launch"))
int cuLaunchKernel(void (*launch)(void **, unsigned), unsigned blocks, unsigned y, unsigned z, unsigned threads,
                   unsigned ty, unsigned tz, unsigned shared, void *stream, void **parameters, void **extra)
    IN_CONTEXT(launch(parameters, blocks))

/* A program is the path of a library in FOLDER, and that path is also its "machine code". */
int nvrtcCreateProgram(char **program, const char *source, const char *name, int count, void *headers, void *names) {
    char command[8192];
    snprintf(*program = malloc(4096), 4096, FOLDER "/kernel%d.so", compilations++);
    snprintf(command, sizeof command, "cc -shared -fPIC -include '" HOST_HEADER "' -x c - -o '%s'", *program);
    FILE *compiler = popen(command, "w");
    fputs(strstr(source, "#define THREADS"), compiler);
    fputs("void launch(void **p, u32 blocks) {"
          "while (blocks--) copy_tiles(*(u8 **)p[0], *(u8 **)p[1], *(Copy *)p[2], blocks); }", compiler);
    return pclose(compiler) != 0;
}
int nvrtcCompileProgram(char *program, int count, const char **options) { return 0; }
int nvrtcGetCUBINSize(char *program, size_t *size) { *size = strlen(program) + 1; return 0; }
int nvrtcGetCUBIN(char *program, char *image) { strcpy(image, program); return 0; }
int nvrtcDestroyProgram(char **program) { free(*program); return 0; }
