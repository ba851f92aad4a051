/* memory_test.c: devices, pools, limits, statistics and pinning. */
#include "tests/runtime/support.h"

#include <sys/wait.h>

#define MIB ((size_t)1 << 20)

static weft_memory_stats stats_of(weft_device *device)
{
    weft_memory_stats stats;
    weft_memory_statistics(device, &stats);
    return stats;
}

/* The variable is read once, so each setting gets a process. EXPECTED 0 means a refusal. */
static void check_limit_setting(const char *text, size_t expected)
{
    pid_t child = fork();
    if (child == 0) {
        setenv("WEFT_MEMORY_LIMIT", text, 1);
        weft_buffer *buffer = NULL;
        weft_rt_status status = weft_buffer_new(weft_device_cpu(), NULL, 1, &buffer);
        _exit(expected ? stats_of(weft_device_cpu()).limit != expected
                       : status != WEFT_RT_BAD_ARGUMENT || !strstr(weft_rt_error(), text));
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    if (!CHECK_EQUAL(0, outcome))
        printf("  WEFT_MEMORY_LIMIT=%s\n", text);
}

static void check_names(void)
{
    weft_device *device = NULL;
    CHECK(weft_device_parse("cpu:0", &device) == WEFT_RT_OK && device == weft_device_cpu());
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_device_parse("gpu", &device), "\"gpu\"");
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_device_parse("cuda:-1", &device), "as in cuda:1");
    FAILS(WEFT_RT_UNAVAILABLE, weft_device_parse("cuda:999", &device), "cuda");
    const void *table = NULL;
    FAILS(WEFT_RT_UNAVAILABLE, weft_plugin_load("absent", &table), "absent plugin");
}

static void check_properties(weft_device *device)
{
    const weft_property *all = NULL;
    size_t count = 0;
    MUST(weft_device_properties(device, &all, &count));
    int found = 0;
    for (const weft_property *item = all; item < all + count; item++) {
        found += strcmp(item->key, "name") == 0 && *item->text;
        found += strcmp(item->key, "totalGlobalMem") == 0 && item->values[0] > 0;
        found += strcmp(item->key, "warpSize") == 0 && kind_of(device) == WEFT_DEVICE_CUDA &&
                 item->values[0] == 32;
        found += strcmp(item->key, "maxGridSize") == 0 && kind_of(device) == WEFT_DEVICE_CUDA &&
                 item->values[2] == 65535;
    }
    CHECK_EQUAL(kind_of(device) == WEFT_DEVICE_CUDA ? 4 : 2, found);
}

static void check_pool(weft_device *device)
{
    weft_stream *stream = NULL;
    MUST(weft_stream_default(device, &stream));
    weft_memory_trim(device);
    weft_buffer *buffer = NULL;
    MUST(weft_buffer_new(device, stream, 3 * MIB, &buffer));
    void *address = weft_buffer_data(buffer);
    CHECK_EQUAL(3 * MIB, stats_of(device).in_use);
    OK(weft_fill_bytes(stream, buffer, 0, 3 * MIB, 1));
    weft_buffer_release(buffer);
    weft_memory_stats stats = stats_of(device);
    CHECK(stats.in_use == 0 && stats.pooled == 3 * MIB && stats.peak >= 3 * MIB);
    size_t similar = 3 * MIB - (is_memory_checked() ? 0 : 9);
    CHECK(weft_memory_is_pooled(device, similar) && !weft_memory_is_pooled(device, 4 * MIB));
    MUST(weft_buffer_new(device, stream, similar, &buffer));
    CHECK(weft_buffer_data(buffer) == address);
    weft_buffer_release(buffer);
    weft_memory_trim(device);
    CHECK_EQUAL(0, stats_of(device).pooled);
}

static void check_limit(weft_device *device)
{
    weft_buffer *live = NULL, *buffer = NULL;
    weft_memory_set_limit(device, 8 * MIB);
    MUST(weft_buffer_new(device, NULL, 5 * MIB, &live));
    FAILS(WEFT_RT_OUT_OF_MEMORY, weft_buffer_new(device, NULL, 4 * MIB, &buffer),
          "4194304 bytes asked for, 5242880 in use, 8388608 allowed");
    /* Garbage of ever-changing sizes must not pile up in the pool. */
    size_t most = 0;
    for (size_t bytes = 100000; bytes < 3 * MIB; bytes += 100000) {
        MUST(weft_buffer_new(device, NULL, bytes, &buffer));
        MUST(weft_fill_bytes(NULL, buffer, 0, bytes, 1));
        weft_memory_stats stats = stats_of(device);
        most = stats.in_use + stats.pooled > most ? stats.in_use + stats.pooled : most;
        weft_buffer_release(buffer);
    }
    CHECK(most <= 8 * MIB);
    weft_buffer_release(live);
    weft_memory_set_limit(device, SIZE_MAX);
    FAILS(WEFT_RT_OUT_OF_MEMORY, weft_buffer_new(device, NULL, SIZE_MAX - 3, &buffer), "asked for");
    if (kind_of(device) == WEFT_DEVICE_CUDA)
        FAILS(WEFT_RT_OUT_OF_MEMORY,
              weft_buffer_new(device, NULL, weft_device_describe(device)->memory_bytes, &buffer),
              "CUDA_ERROR_OUT_OF_MEMORY");
    CHECK_EQUAL(0, stats_of(device).in_use);
}

static bool pinned_by_transfer(weft_device *device, size_t bytes)
{
    weft_buffer *host = NULL, *remote = NULL;
    MUST(weft_buffer_new(weft_device_cpu(), NULL, bytes, &host));
    MUST(weft_buffer_new(device, NULL, bytes, &remote));
    CHECK((uintptr_t)weft_buffer_data(host) % 4096 == 0);
    MUST(weft_fill_bytes(NULL, remote, 0, bytes, 7));
    MUST(weft_copy_bytes(NULL, host, 0, remote, 0, bytes));
    MUST(weft_buffer_wait(host, 0, bytes, WEFT_READ));
    CHECK_EQUAL(7, ((char *)weft_buffer_data(host))[bytes - 1]);
    bool pinned = weft_buffer_is_pinned(host);
    weft_buffer_release(host);
    weft_buffer_release(remote);
    return pinned;
}

static void check_pinning(weft_device *device)
{
    weft_memory_trim(weft_device_cpu());
    size_t before = stats_of(device).pinned;
    CHECK(pinned_by_transfer(device, 4 * MIB) == (kind_of(device) == WEFT_DEVICE_CUDA));
    weft_memory_trim(weft_device_cpu());
    CHECK_EQUAL(before, stats_of(device).pinned);
    setenv("WEFT_PIN_LIMIT", "1M", 1);
    CHECK(!pinned_by_transfer(device, 4 * MIB));
    unsetenv("WEFT_PIN_LIMIT");
}

static void test_device(weft_device *device)
{
    check_properties(device);
    check_pool(device);
    check_limit(device);
    check_pinning(device);
}

int main(void)
{
    check_limit_setting("4096", 4096);
    check_limit_setting("512M", 512 * MIB);
    check_limit_setting("1.5 GiB", 1536 * MIB);
    check_limit_setting("2kb", 2048);
    check_limit_setting("-1", 0);
    check_limit_setting("12 monkeys", 0);
    find_plugins();
    check_names();
    on_each_device(test_device);
    return check_report();
}
