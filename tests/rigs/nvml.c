/* Stands in for libnvidia-ml.so.1. STUB_NVML_GPUS is the number of GPUs. GPU N is lost while a file named lost-N
   exists in the folder STUB_NVML_DIR. Power is not supported, and whatever is not defined here is a missing symbol. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15, RESERVED_MIB = 616 };

static int index_of(void *device) { return (int)(intptr_t)device - 1; }

static int state_of(void *device) {
    char path[4096];
    snprintf(path, sizeof path, "%s/lost-%d", getenv("STUB_NVML_DIR"), index_of(device));
    return access(path, F_OK) == 0 ? GPU_IS_LOST : SUCCESS;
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
    *device = (void *)(intptr_t)(index + 1);
    return state_of(*device);
}

int nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    snprintf(text, size, "GPU-00000000-0000-0000-0000-%012d", index_of(device));
    return state_of(device);
}

int nvmlDeviceGetName(void *device, char *text, unsigned size) {
    snprintf(text, size, "NVIDIA H100 80GB HBM3");
    return state_of(device);
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long *total_free_used) {
    total_free_used[0] = 81559ULL << 20;
    total_free_used[2] = (1024ULL + RESERVED_MIB) << 20;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return state_of(device);
}

int nvmlDeviceGetMemoryInfo_v2(void *device, unsigned long long *version_total_reserved_free_used) {
    unsigned long long *memory = version_total_reserved_free_used;
    memory[1] = 81559ULL << 20;
    memory[2] = (unsigned long long)RESERVED_MIB << 20;
    memory[4] = 1024ULL << 20;
    memory[3] = memory[1] - memory[2] - memory[4];
    return state_of(device);
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned *gpu_memory) {
    gpu_memory[0] = 40 + index_of(device);
    gpu_memory[1] = 10;
    return state_of(device);
}

int nvmlDeviceGetTemperature(void *device, unsigned sensor, unsigned *celsius) {
    *celsius = 55;
    return state_of(device);
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { return NOT_SUPPORTED; }
