/* Linked to the OpenCL library, this passes for it, but only prints the offset and the size of each fill. */
#include <stdio.h>

int clEnqueueMarkerWithWaitList(void *queue, unsigned count, const void *events, void *event);

int clEnqueueFillBuffer(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size,
                        unsigned count, const void *events, void *event) {
    printf("%zu %zu\n", offset, size);
    return clEnqueueMarkerWithWaitList(queue, count, events, event);
}
