/* Stands in for libcuda: two "devices" in host memory, whose kernels nvrtc.c has compiled as C.
 * It shows that restride makes sensible calls, not that a real driver accepts them.
 *
 * Queued work is done as late as the rules allow: only when something waits for it. So a missing wait gives stale data.
 * A stream is a number below STREAMS, and none waits for another by itself. The variables DRIVER_VERSION, CAPABILITY,
 * POOLS and STUB describe the machine. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801 };
enum { DEVICES = 2, STREAMS = 8 };

typedef struct Work Work;
typedef struct { Work *first, *last; long queued, done; } Stream;
typedef struct { Stream *stream; long count; } Event;
struct Work {
    enum { COPY, FILL, FREE, LAUNCH, WAIT } kind;
    void *to, *from, *owned;
    size_t size;
    int value;
    void (*launch)(void *, void *, void *, unsigned);
    Event event;
    Work *next;
};

int allocations, pinnings;
/* For each device's pool, a bit for each other device that may reach it. */
int peers[DEVICES];
static Stream streams[DEVICES][STREAMS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int depth, contexts[8];

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
int current_device(void) { return depth ? contexts[depth - 1] : -1; }
/* Both 0 and 1 name the legacy default stream. */
static Stream *stream_of(void *handle) { return &streams[current_device()][handle ? (uintptr_t)handle : 1]; }

static void queue(void *handle, Work work) {
    Stream *stream = stream_of(handle);
    Work *queued = memcpy(malloc(sizeof work), &work, sizeof work);
    stream->last = *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->queued++;
}

static void run_until(Stream *stream, long count) {
    for (; stream->done < count; stream->done++) {
        Work *work = stream->first;
        switch (work->kind) {
        case COPY: memcpy(work->to, work->from, work->size); break;
        case FILL: memset(work->to, work->value, work->size); break;
        /* The memory is spoilt and kept, so that a late read gives wrong values. */
        case FREE: memset(work->to, 0xDD, malloc_usable_size(work->to)); break;
        case LAUNCH: work->launch(work->from, work->to, work->owned, work->value); break;
        case WAIT: run_until(work->event.stream, work->event.count); break;
        }
        stream->first = work->next;
        free(work->owned);
        free(work);
    }
}

static void finish(Stream *stream) { run_until(stream, stream->queued); }

static int allocate(void **address, size_t bytes) {
    if (bytes > 1 << 28) return OUT_OF_MEMORY;
    allocations++;
    return posix_memalign(address, 256, bytes);
}

#define IN_CONTEXT(...) { \
    int code = 0; \
    if (!depth) return INVALID_CONTEXT; \
    pthread_mutex_lock(&lock); __VA_ARGS__; pthread_mutex_unlock(&lock); \
    return code; }

int cuDriverGetVersion(int *version) { *version = setting("DRIVER_VERSION", 13000); return getenv("STUB") ? STUB_LIBRARY : 0; }
int cuInit(unsigned flags) { return 0; }
int cuGetErrorString(int code, const char **text) { *text = code == OUT_OF_MEMORY ? "out of memory" : "failed"; return 0; }
int cuDeviceGetCount(int *count) { *count = DEVICES; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int capability = setting("CAPABILITY", 90);
    *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : setting("POOLS", 1);
    return attribute != 75 && attribute != 76 && attribute != 115;
}
int cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = device != peer; return 0; }
int cuDevicePrimaryCtxRetain(int **context, int device) { *context = &peers[device]; return 0; }
int cuCtxPushCurrent_v2(int *context) { contexts[depth++] = context - peers; return 0; }
int cuCtxPopCurrent_v2(void **context) IN_CONTEXT(depth--)

int cuCtxSynchronize(void) IN_CONTEXT(for (int each = 0; each < STREAMS; each++) finish(&streams[current_device()][each]))
int cuStreamSynchronize(void *stream) IN_CONTEXT(finish(stream_of(stream)))
int cuEventCreate(Event **event, unsigned flags) IN_CONTEXT(*event = malloc(sizeof(Event)))
int cuEventRecord(Event *event, void *stream) IN_CONTEXT(*event = (Event){stream_of(stream), stream_of(stream)->queued})
int cuEventDestroy_v2(Event *event) IN_CONTEXT(free(event))
int cuStreamWaitEvent(void *stream, Event *event, unsigned flags) IN_CONTEXT(queue(stream, (Work){WAIT, .event = *event}))

/* The fourth number of a pool's properties is its device. A grant of access is a kind of place, a device and its rights. */
int cuMemPoolCreate(int **pool, const int *properties) { *pool = &peers[properties[3]]; return setting("POOLS", 1) ? 0 : NOT_SUPPORTED; }
int cuMemPoolSetAttribute(int *pool, int attribute, void *value) { return 0; }
int cuMemPoolSetAccess(int *pool, const int *grant, size_t count) IN_CONTEXT(*pool |= (grant[2] == 3) << grant[1])
int cuMemAllocFromPoolAsync(void **address, size_t bytes, void *pool, void *stream) IN_CONTEXT(code = allocate(address, bytes))
int cuMemFreeAsync(void *address, void *stream)
    IN_CONTEXT(if (!setting("POOLS", 1)) code = NOT_SUPPORTED; else queue(stream, (Work){FREE, address}), allocations--)
int cuMemAlloc_v2(void **address, size_t bytes) IN_CONTEXT(code = allocate(address, bytes))
int cuMemFree_v2(void *address) IN_CONTEXT(memset(address, 0xDD, malloc_usable_size(address)); allocations--)
int cuMemAllocHost_v2(void **start, size_t bytes) IN_CONTEXT(*start = malloc(bytes); pinnings++)
int cuMemFreeHost(void *start) IN_CONTEXT(free(start))

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream)
    IN_CONTEXT(queue(stream, (Work){FILL, to, .size = bytes, .value = value}))
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes, void *stream)
    IN_CONTEXT(queue(stream, (Work){COPY, to, from, .size = bytes}))
/* An upload returns once it has read its source, which may be before the device has the data. */
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes)
    IN_CONTEXT(void *staged = memcpy(malloc(bytes), from, bytes); queue(NULL, (Work){COPY, to, staged, staged, bytes}))
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) IN_CONTEXT(finish(stream_of(NULL)); memcpy(to, from, bytes))

int cuModuleLoadData(void **module, const char *path) IN_CONTEXT(
    *module = dlopen(path, RTLD_NOW);
    if (!*module || *(int *)dlsym(*module, "major") > setting("DRIVER_VERSION", 13000) / 1000) code = INVALID_IMAGE)
int cuModuleGetFunction(void **function, void *module, const char *name) IN_CONTEXT(code = !dlsym(module, name); *function = module)
int cuLaunchKernel(void *module, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned ty, unsigned tz,
                   unsigned shared, void *stream, void ***parameters, void **extra) IN_CONTEXT(
    size_t bytes = *(size_t *)dlsym(module, "copy_bytes");
    void *copy = memcpy(malloc(bytes), parameters[2], bytes);
    queue(stream, (Work){LAUNCH, *parameters[1], *parameters[0], copy, .value = blocks, .launch = dlsym(module, "launch")}))
