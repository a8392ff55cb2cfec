/* The stub's state is a folder of small files, STUB_NVML_DIR, so that tests and several processes share it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, TIMEOUT = 10,
    GPU_IS_LOST = 15, IN_USE = 19, INSUFFICIENT_RESOURCES = 23
};

/* A card's handle is its index + 1. That of a GPU instance, a compute instance or a MIG device also holds its start. */
#define INDEX(handle) ((int)((intptr_t)(handle) & 255) - 1)
#define START(handle) ((int)((intptr_t)(handle) >> 8) - 1)
#define HANDLE(index, start) ((void *)(intptr_t)(((start) + 1) << 8 | ((index) + 1)))

/* Any function answers CODE while "fail-FUNCTION" holds CODE, and GPU N is lost while "lost-N" is set. */
#define ENTER(handle) do { \
    if (fact("lost-%d", INDEX(handle))) return GPU_IS_LOST; \
    int code = fact("fail-%s", __func__); \
    if (code) return code; \
} while (0)

FILE *open_fact(const char *format, ...);
int fact(const char *format, ...); /* 0 if it is not set */
void set_fact(int value, const char *format, ...);
