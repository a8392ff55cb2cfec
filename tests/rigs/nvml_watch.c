/* Health and load. "events-N" has a line "TYPE DATA" for each event, "ecc-N" counts uncorrectable errors, "remap-N" is a
   failed remap, and "processes-N" has a line "PID MIB PERCENT IS_MPS_CLIENT" for each process. */
#include "nvml.h"

typedef struct { int index; unsigned long long types; long offset; } EventSet;
typedef struct { unsigned pid; unsigned long long bytes; unsigned instance, compute; } Process;
typedef struct { unsigned pid; unsigned long long time; unsigned sm, memory, encoder, decoder; } ProcessSample;

int listeners[64];

int nvmlDeviceGetSupportedEventTypes(void *device, unsigned long long *types) {
    ENTER(device);
    *types = 0xff9f;
    return SUCCESS;
}

int nvmlEventSetCreate(EventSet **set) {
    *set = calloc(1, sizeof **set);
    return SUCCESS;
}

int nvmlDeviceRegisterEvents(void *device, unsigned long long types, EventSet *set) {
    ENTER(device);
    *set = (EventSet){INDEX(device), types, 0};
    FILE *file = open_fact("events-%d", set->index);
    if (file) {
        fseek(file, 0, SEEK_END);
        set->offset = ftell(file);
        fclose(file);
    }
    listeners[set->index]++;
    return SUCCESS;
}

int nvmlEventSetFree(EventSet *set) {
    if (set->types) listeners[set->index]--;
    free(set);
    return SUCCESS;
}

int nvmlEventSetWait_v2(EventSet *set, void *out, unsigned timeout_ms) {
    struct { void *device; unsigned long long type, data; } *event = out;
    FILE *file = open_fact("events-%d", set->index);
    if (!file) return TIMEOUT;
    fseek(file, set->offset, SEEK_SET);
    int found = 0;
    while (!found && fscanf(file, "%llu %llu", &event->type, &event->data) == 2) {
        set->offset = ftell(file);
        found = (event->type & set->types) != 0;
    }
    fclose(file);
    return found ? SUCCESS : TIMEOUT;
}

int nvmlDeviceGetTotalEccErrors(void *device, unsigned type, unsigned counter, unsigned long long *count) {
    ENTER(device);
    *count = type == 1 && counter == 0 ? fact("ecc-%d", INDEX(device)) : 7; /* the others say nothing of its health now */
    return SUCCESS;
}

int nvmlDeviceGetRemappedRows(void *device, unsigned *correctable, unsigned *other, unsigned *pending, unsigned *failed) {
    ENTER(device);
    *correctable = *other = *pending = 1;
    *failed = fact("remap-%d", INDEX(device));
    return SUCCESS;
}

static unsigned list(void *device, int want_mps, unsigned room, Process *processes, ProcessSample *samples) {
    FILE *file = open_fact("processes-%d", INDEX(device));
    int pid, mib, percent, mps;
    unsigned count = 0;
    while (file && fscanf(file, "%d %d %d %d", &pid, &mib, &percent, &mps) == 4) {
        if (want_mps < 0 ? percent < 0 : mps != want_mps) continue;
        if (count < room && processes) processes[count] = (Process){pid, (unsigned long long)mib << 20};
        if (count < room && samples) samples[count] = (ProcessSample){pid, 1, percent, percent / 2};
        count++;
    }
    if (file) fclose(file);
    return count;
}

static int fitted(unsigned found, unsigned *count) {
    int code = found > *count ? INSUFFICIENT_SIZE : SUCCESS;
    *count = found;
    return code;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, Process *processes) {
    ENTER(device);
    return fitted(list(device, 0, *count, processes, NULL), count);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(void *device, unsigned *count, Process *processes) {
    ENTER(device);
    return fitted(list(device, 1, *count, processes, NULL), count);
}

int nvmlDeviceGetProcessUtilization(void *device, ProcessSample *samples, unsigned *count, unsigned long long since) {
    ENTER(device);
    unsigned found = list(device, -1, *count, NULL, samples);
    return found ? fitted(found, count) : NOT_FOUND;
}

/* A sample holds its instance's id, and every metric of two such is 5 times that, plus the metric's own id. */
int nvmlGpmSampleAlloc(unsigned **sample) {
    *sample = calloc(1, sizeof **sample);
    return SUCCESS;
}

int nvmlGpmSampleFree(unsigned *sample) {
    free(sample);
    return SUCCESS;
}

int nvmlGpmMigSampleGet(void *device, unsigned instance_id, unsigned *sample) {
    ENTER(device);
    *sample = instance_id;
    return SUCCESS;
}

int nvmlGpmMetricsGet(void *out) {
    struct {
        unsigned version, count, *first, *second;
        struct { unsigned id, code; double value; char *names[3]; } metrics[];
    } *request = out;
    if (request->version != 1 || request->first == request->second || *request->first != *request->second)
        return INVALID_ARGUMENT;
    for (unsigned each = 0; each < request->count; each++)
        request->metrics[each].value = 5 * *request->first + request->metrics[each].id;
    return SUCCESS;
}
