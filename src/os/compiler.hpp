// What each compiler spells in its own way. None of it changes what the code means.
#pragma once

#include <jobpool/detail/export.hpp>

#if defined(__GNUC__) || defined(__clang__)
#define JOBPOOL_NOINLINE [[gnu::noinline]]
#else
#define JOBPOOL_NOINLINE __declspec(noinline)
#endif

// Inlines all that the function calls, but for what is JOBPOOL_NOINLINE. Unoptimised or under
// AddressSanitizer, the inlined variables share no stack, and one frame would take tens of KiB.
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define JOBPOOL_FLATTEN [[gnu::flatten]]
#else
#define JOBPOOL_FLATTEN
#endif

// Lets the members that follow use this one's padding.
#if defined(_MSC_VER)
#define JOBPOOL_SHARES_PADDING
#else
#define JOBPOOL_SHARES_PADDING [[no_unique_address]]
#endif

// For a global that must be ready before any of the user's, and for its constructor. Microsoft's
// std::stop_token cannot be made at compile time, so there it is made along with the libraries.
#if defined(_MSC_VER)
#define JOBPOOL_EARLY_GLOBAL __pragma(warning(disable : 4073)) __pragma(init_seg(lib))
#define JOBPOOL_EARLY_CONSTRUCTOR
#else
#define JOBPOOL_EARLY_GLOBAL constinit
#define JOBPOOL_EARLY_CONSTRUCTOR constexpr
#endif

// Turns off one of the warnings that came with g++ 12, for the lines between the two.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#define JOBPOOL_PRAGMA(text) _Pragma(#text)
#define JOBPOOL_BEGIN_IGNORING(warning) \
  JOBPOOL_PRAGMA(GCC diagnostic push) JOBPOOL_PRAGMA(GCC diagnostic ignored warning)
#define JOBPOOL_END_IGNORING JOBPOOL_PRAGMA(GCC diagnostic pop)
#else
#define JOBPOOL_BEGIN_IGNORING(warning)
#define JOBPOOL_END_IGNORING
#endif
