#pragma once

// A kernel's attribute: leave registers for this many threadgroups to share a core.
#ifdef TINSMITH_TRANSLATED
#define TINSMITH_GROUPS_PER_CORE(count) [[tinsmith_groups_per_core(count)]]
#else
#define TINSMITH_GROUPS_PER_CORE(count)
#endif
