/* MIG, with an H100's placements. "mig-N" and "pending-N" are GPU N's modes, and "switches-N" counts the requests. While
   "held-N" is set, or events are registered, a new mode stays pending. "instance-N-START" is a GPU instance's profile
   id + 1, and "compute-N-START" its compute instance's. While "busy-N" is set, no compute instance can be destroyed. */
#include "nvml.h"

typedef struct { unsigned start, size; } Placement;
typedef struct { unsigned index, id, slices, count, size, starts, mib; const char *name; } Profile; /* a bit a start */

static const Profile PROFILES[] = {
    {0, 19, 1, 7, 1, 0x7f, 9984, "MIG 1g.10gb"},  {1, 14, 2, 3, 2, 0x15, 20096, "MIG 2g.20gb"},
    {2, 9, 3, 2, 4, 0x11, 40448, "MIG 3g.40gb"},  {3, 5, 4, 1, 4, 0x01, 40448, "MIG 4g.40gb"},
    {4, 0, 7, 1, 8, 0x01, 81152, "MIG 7g.80gb"},  {7, 20, 1, 1, 1, 0x7f, 9984, "MIG 1g.10gb+me"},
    {9, 15, 1, 4, 2, 0x55, 20096, "MIG 1g.20gb"},
    {8, 21, 2, 1, 2, 0x15, 30000, "MIG 2g.30gb"}, /* made up: a plain name, but fewer instances than places */
};
static const unsigned COMPUTE_SLICES[] = {1, 2, 3, 4, 7}; /* by profile index, which is also the id */
#define EACH_PROFILE(p) for (const Profile *p = PROFILES; p < PROFILES + sizeof PROFILES / sizeof *PROFILES; p++)

extern int listeners[];

static const Profile *by_id(unsigned id) {
    EACH_PROFILE(p) if (p->id == id) return p;
    return NULL;
}

static const Profile *at(int index, int start) { return by_id(fact("instance-%d-%d", index, start) - 1); }
static int compute_of(void *handle) { return fact("compute-%d-%d", INDEX(handle), START(handle)); }

static unsigned taken(int index) {
    unsigned places = 0;
    for (int start = 0; start < 8; start++) {
        const Profile *profile = at(index, start);
        if (profile) places |= ((1u << profile->size) - 1) << start;
    }
    return places;
}

int nvmlDeviceGetMigMode(void *device, unsigned *current, unsigned *pending) {
    ENTER(device);
    *current = fact("mig-%d", INDEX(device));
    *pending = fact("pending-%d", INDEX(device));
    return SUCCESS;
}

int nvmlDeviceSetMigMode(void *device, unsigned mode, unsigned *activation) {
    int index = INDEX(device);
    set_fact(fact("switches-%d", index) + 1, "switches-%d", index);
    ENTER(device);
    if (taken(index)) return IN_USE;
    set_fact(mode, "pending-%d", index);
    int blocked = (fact("held-%d", index) || listeners[index]) && mode != fact("mig-%d", index);
    *activation = blocked ? IN_USE : SUCCESS;
    if (!blocked) set_fact(mode, "mig-%d", index);
    return SUCCESS;
}

int nvmlDeviceGetGpuInstanceProfileInfoV(void *device, unsigned index, void *out) {
    struct { unsigned version, id, p2p, slices, count, engines[6]; unsigned long long mib; char name[96]; } *info = out;
    ENTER(device);
    EACH_PROFILE(p) if (p->index == index) {
        info->id = p->id, info->slices = p->slices, info->count = p->count, info->mib = p->mib;
        snprintf(info->name, sizeof info->name, "%s", p->name);
        return SUCCESS;
    }
    return index < 10 ? NOT_SUPPORTED : INVALID_ARGUMENT;
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(void *device, unsigned id, Placement *places, unsigned *count) {
    ENTER(device);
    const Profile *profile = by_id(id);
    if (!profile) return INVALID_ARGUMENT;
    *count = 0;
    for (unsigned start = 0; start < 8; start++)
        if (profile->starts >> start & 1) places[(*count)++] = (Placement){start, profile->size};
    return SUCCESS;
}

int nvmlDeviceCreateGpuInstanceWithPlacement(void *device, unsigned id, Placement *place, void **instance) {
    ENTER(device);
    const Profile *profile = by_id(id);
    if (!fact("mig-%d", INDEX(device))) return NOT_SUPPORTED;
    if (!profile || place->start > 7 || !(profile->starts >> place->start & 1) || place->size != profile->size)
        return INVALID_ARGUMENT;
    if (taken(INDEX(device)) & ((1u << place->size) - 1) << place->start) return INSUFFICIENT_RESOURCES;
    set_fact(id + 1, "instance-%d-%d", INDEX(device), place->start);
    *instance = HANDLE(INDEX(device), place->start);
    return SUCCESS;
}

int nvmlDeviceGetGpuInstances(void *device, unsigned id, void **instances, unsigned *count) {
    ENTER(device);
    if (!fact("mig-%d", INDEX(device))) return NOT_SUPPORTED;
    if (!by_id(id)) return INVALID_ARGUMENT;
    *count = 0;
    for (int start = 0; start < 8; start++)
        if (at(INDEX(device), start) == by_id(id)) instances[(*count)++] = HANDLE(INDEX(device), start);
    return SUCCESS;
}

/* An instance's id is 13 less its start, so that nobody can take one for the other. */
int nvmlGpuInstanceGetInfo(void *instance, void *out) {
    struct { void *device; unsigned id, profile_id; Placement place; } *info = out;
    ENTER(instance);
    const Profile *profile = at(INDEX(instance), START(instance));
    if (!profile) return INVALID_ARGUMENT;
    info->id = 13 - START(instance), info->profile_id = profile->id;
    info->place = (Placement){START(instance), profile->size};
    return SUCCESS;
}

int nvmlGpuInstanceDestroy(void *instance) {
    ENTER(instance);
    if (compute_of(instance)) return IN_USE;
    set_fact(0, "instance-%d-%d", INDEX(instance), START(instance));
    return SUCCESS;
}

int nvmlGpuInstanceGetComputeInstanceProfileInfoV(void *instance, unsigned index, unsigned engine, unsigned *info) {
    ENTER(instance);
    const Profile *profile = at(INDEX(instance), START(instance));
    if (!profile || index > 4 || COMPUTE_SLICES[index] > profile->slices) return NOT_SUPPORTED;
    info[1] = index, info[2] = COMPUTE_SLICES[index], info[3] = 1, info[4] = 16 * COMPUTE_SLICES[index];
    return SUCCESS;
}

int nvmlGpuInstanceCreateComputeInstance(void *instance, unsigned id, void **compute) {
    ENTER(instance);
    if (compute_of(instance)) return INSUFFICIENT_RESOURCES;
    set_fact(id + 1, "compute-%d-%d", INDEX(instance), START(instance));
    *compute = instance;
    return SUCCESS;
}

int nvmlGpuInstanceGetComputeInstances(void *instance, unsigned id, void **computes, unsigned *count) {
    ENTER(instance);
    *count = compute_of(instance) == id + 1;
    *computes = instance;
    return SUCCESS;
}

int nvmlComputeInstanceDestroy(void *compute) {
    ENTER(compute);
    int refusals = fact("busy-%d", INDEX(compute));
    if (refusals) {
        set_fact(refusals + 1, "busy-%d", INDEX(compute));
        return IN_USE;
    }
    set_fact(0, "compute-%d-%d", INDEX(compute), START(compute));
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(void *device, unsigned *count) {
    ENTER(device);
    *count = 7;
    return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(void *device, unsigned index, void **slice) {
    ENTER(device);
    *slice = HANDLE(INDEX(device), index);
    return compute_of(*slice) ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetGpuInstanceId(void *slice, unsigned *id) {
    ENTER(slice);
    *id = 13 - START(slice);
    return SUCCESS;
}
