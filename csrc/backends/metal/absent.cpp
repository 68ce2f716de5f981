// Built in place of the back end where there is no Metal.
#include "backends/backends.h"

tinsmith::Discovery tinsmith::discover_metal() { return {{}, "this build has no Metal back end"}; }
