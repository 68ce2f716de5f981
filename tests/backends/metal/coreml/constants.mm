// These are made at load time, so they can't be in the library whose classes they need.
#import <CoreML/CoreML.h>

NSString* const MLModelErrorDomain = [[NSString alloc] initWithUTF8String:"com.apple.CoreML"];
NSString* const NSLocalizedDescriptionKey =
    [[NSString alloc] initWithUTF8String:"NSLocalizedDescription"];
