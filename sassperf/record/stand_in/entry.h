// How the stand-in's functions are exported and entered.
#pragma once

#include "runtime.h"

#define SASSPERF_ALIAS(alias, name) \
    asm(".globl " #alias "\n.type " #alias ", %function\n.set " #alias ", " #name);
#define SASSPERF_EXPORT extern "C" __attribute__((visibility("default")))
// With `--default-stream per-thread`, programs call the same functions under these suffixes.
#define SASSPERF_ALIASES(alias, name) SASSPERF_ALIAS(alias##_ptsz, name) SASSPERF_ALIAS(alias##_ptds, name)
#define API(name) SASSPERF_ALIASES(name, name) SASSPERF_EXPORT int name
#define ALSO(alias, name) SASSPERF_ALIAS(alias, name) SASSPERF_ALIASES(alias, name)

namespace sassperf {

inline thread_local int last_error = 0;

template <class Work>
int Call(Work work) {
    std::lock_guard lock(Registry::Get().mutex);
    try {
        work(Runtime::Get());
        return kSuccess;
    } catch (Error error) {
        return last_error = error;
    } catch (const std::exception& error) {
        fprintf(stderr, "sassperf: error: %s\n", error.what());
        return last_error = kNoDevice;
    }
}

template <class Value, class Given>
int Give(Value* result, Given value) {
    if (!result) return last_error = kInvalidValue;
    *result = value;
    return kSuccess;
}

}  // namespace sassperf
