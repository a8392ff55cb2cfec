/* NVLink. "links" says which question the cards answer. Unset, they answer none, as a real H200 was seen to. */
#include "nvml.h"

enum { BRIDGED_PAIRS = 1, SWITCH = 2, PEER_STATUS = 3 }; /* by peer status, all but GPU 0 reach each other */
typedef struct { char legacy[16]; unsigned numbers[5]; char bus[32]; } Pci;

static int name_bus(Pci *pci, int index) {
    snprintf(pci->bus, sizeof pci->bus, "00000000:%02X:00.0", index);
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    ENTER(device);
    *major = 9, *minor = 0;
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(void *device, Pci *pci) {
    ENTER(device);
    return name_bus(pci, INDEX(device));
}

/* Link 0 is not supported and link 1 is down, so that it takes a look at every link. */
int nvmlDeviceGetNvLinkState(void *device, unsigned link, unsigned *active) {
    ENTER(device);
    if (link == 0 || (fact("links") != BRIDGED_PAIRS && fact("links") != SWITCH)) return NOT_SUPPORTED;
    *active = link > 1;
    return link < 18 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void *device, unsigned link, unsigned *type) {
    ENTER(device);
    *type = 2;
    return fact("links") == SWITCH ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void *device, unsigned link, Pci *pci) {
    ENTER(device);
    return fact("links") == BRIDGED_PAIRS ? name_bus(pci, INDEX(device) ^ (link == 1 ? 2 : 1)) : NOT_SUPPORTED;
}

int nvmlDeviceGetP2PStatus(void *one, void *other, unsigned capability, unsigned *status) {
    ENTER(one);
    *status = capability == 2 && INDEX(one) && INDEX(other) ? 0 : 5;
    return fact("links") == PEER_STATUS ? SUCCESS : NOT_SUPPORTED;
}
