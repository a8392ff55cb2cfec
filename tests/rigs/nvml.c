/* Stands in for libnvidia-ml.so.1. STUB_NVML_GPUS is the number of GPUs. Power is not supported, and whatever is not
   defined is a missing symbol. This file alone is an old driver. */
#include <stdarg.h>

#include "nvml.h"

enum { RESERVED_MIB = 616, PATH_SIZE = 4096 };

#define PATH_OF(format) \
    char path[PATH_SIZE]; \
    va_list arguments; \
    va_start(arguments, format); \
    int length = snprintf(path, PATH_SIZE, "%s/", getenv("STUB_NVML_DIR")); \
    vsnprintf(path + length, PATH_SIZE - length, format, arguments); \
    va_end(arguments)

FILE *open_fact(const char *format, ...) {
    PATH_OF(format);
    return fopen(path, "r");
}

int fact(const char *format, ...) {
    PATH_OF(format);
    int value = 0;
    FILE *file = fopen(path, "r");
    if (file) {
        fscanf(file, "%d", &value);
        fclose(file);
    }
    return value;
}

void set_fact(int value, const char *format, ...) {
    PATH_OF(format);
    char draft[PATH_SIZE + 8];
    snprintf(draft, sizeof draft, "%s.draft", path);
    FILE *file = fopen(draft, "w");
    fprintf(file, "%d", value);
    fclose(file);
    rename(draft, path);
}

const char *nvmlErrorString(int code) {
    return code == IN_USE ? "In use by another client" : code == INSUFFICIENT_RESOURCES ? "Insufficient resources" : "?";
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "580.65.06");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = atoi(getenv("STUB_NVML_GPUS"));
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = HANDLE(index, -1);
    ENTER(*device);
    return SUCCESS;
}

int nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    ENTER(device);
    if (START(device) < 0) snprintf(text, size, "GPU-00000000-0000-0000-0000-%012d", INDEX(device));
    else snprintf(text, size, "MIG-%d-%d", INDEX(device), START(device));
    return SUCCESS;
}

int nvmlDeviceGetName(void *device, char *text, unsigned size) {
    ENTER(device);
    snprintf(text, size, "NVIDIA H100 80GB HBM3");
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long *total_free_used) {
    ENTER(device);
    total_free_used[0] = 81559ULL << 20;
    total_free_used[2] = (1024ULL + RESERVED_MIB) << 20;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return SUCCESS;
}

/* A slice has 100 + its start MiB in use. */
int nvmlDeviceGetMemoryInfo_v2(void *device, unsigned long long *version_total_reserved_free_used) {
    ENTER(device);
    unsigned long long *memory = version_total_reserved_free_used;
    memory[1] = 81559ULL << 20;
    memory[2] = (unsigned long long)RESERVED_MIB << 20;
    memory[4] = (START(device) < 0 ? 1024ULL : 100ULL + START(device)) << 20;
    memory[3] = memory[1] - memory[2] - memory[4];
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned *gpu_memory) {
    ENTER(device);
    if (fact("mig-%d", INDEX(device))) return NOT_SUPPORTED;
    gpu_memory[0] = 40 + INDEX(device);
    gpu_memory[1] = 10;
    return SUCCESS;
}

int nvmlDeviceGetTemperature(void *device, unsigned sensor, unsigned *celsius) {
    ENTER(device);
    *celsius = 55;
    return SUCCESS;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { return NOT_SUPPORTED; }
