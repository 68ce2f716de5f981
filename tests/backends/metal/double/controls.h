// What tests set and see. They reach it through ctypes, by the ts_double_ functions.
#pragma once

#include <string>

namespace metal_double {

// Settings and counters share one table of named integers, each zero until it is set.
long value(const std::string& name, long if_unset = 0);
void set(const std::string& name, long setting);
void add(const std::string& name, long amount = 1);

// True as many more times as the test asked for under this name.
bool should_fail(const std::string& name);

// Where Apple's validation layer would abort, this raises DeviceError.
void validate(bool holds, const std::string& rule);

}  // namespace metal_double

// Breaks one rule, which misuse.mm names. Returns what the double said, or an empty string.
extern "C" const char* ts_double_misuse(const char* name);
// Leaks, as any call into Metal outside a pool does.
extern "C" void ts_double_autorelease_without_pool();
