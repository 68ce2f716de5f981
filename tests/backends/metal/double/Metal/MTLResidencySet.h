// The back end tells by this file whether an SDK has residency sets. Metal.h declares them.
#pragma once
