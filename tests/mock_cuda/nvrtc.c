/* Stands in for libnvrtc, of version MAJOR and for the ARCHITECTURES. It compiles kernels as C.
 * A program is the path of a library in FOLDER, and that path is also its "machine code". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int architectures[] = {ARCHITECTURES};
_Atomic int compilations;
int compiled_for;

int nvrtcVersion(int *major, int *minor) { *major = MAJOR; *minor = 8; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = sizeof architectures / sizeof(int); return 0; }
int nvrtcGetSupportedArchs(int *all) { memcpy(all, architectures, sizeof architectures); return 0; }

int nvrtcCreateProgram(char **program, const char *source, const char *name, int count, void *headers, void *names) {
    char command[8192];
    snprintf(*program = malloc(4096), 4096, FOLDER "/kernel-%d-%d.so", getpid(), compilations++);
    snprintf(command, sizeof command, "cc -shared -fPIC -include '" HOST_HEADER "' -x c - -o '%s'", *program);
    FILE *compiler = popen(command, "w");
    fputs(strstr(source, "#define THREADS"), compiler);
    fprintf(compiler, "const int major = %d; const unsigned long copy_bytes = sizeof(Copy);", MAJOR);
    fputs("void launch(u8 *src, u8 *dst, Copy *copy, u32 blocks) { while (blocks--) copy_tiles(src, dst, *copy, blocks); }",
          compiler);
    return pclose(compiler) != 0;
}

int nvrtcCompileProgram(char *program, int count, const char **options) {
    return sscanf(options[0], "--gpu-architecture=sm_%d", &compiled_for) != 1;
}
int nvrtcGetCUBINSize(char *program, size_t *size) { *size = strlen(program) + 1; return 0; }
int nvrtcGetCUBIN(char *program, char *image) { strcpy(image, program); return 0; }
int nvrtcDestroyProgram(char **program) { free(*program); return 0; }
