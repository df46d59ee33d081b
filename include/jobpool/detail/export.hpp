// Which names cross the boundary of a shared library.
#pragma once

#include <cstddef>  // It says which standard library this is.

// JOBPOOL_API marks what the compiled library offers to programs and to these headers' inline code.
// It is all functions, so a program on Windows reaches it through the import library, and is
// compiled the same way for the DLL as for the static library.
//
// JOBPOOL_HIDDEN gives each module its own copy of an inline variable or function. g++ would make
// an exported inline variable a "unique" symbol, and a plug-in that has one can never be unloaded.
#if defined(_WIN32)
#if defined(JOBPOOL_BUILDING_DLL)
#define JOBPOOL_API __declspec(dllexport)
#else
#define JOBPOOL_API
#endif
#define JOBPOOL_HIDDEN
#else
#define JOBPOOL_API __attribute__((visibility("default")))
#define JOBPOOL_HIDDEN __attribute__((visibility("hidden")))
#endif

// Keeps a function's locals out of its caller's stack frame.
#if defined(_MSC_VER)
#define JOBPOOL_OWN_FRAME __declspec(noinline)
#else
#define JOBPOOL_OWN_FRAME __attribute__((noinline))
#endif

// Two switches of libstdc++ change the layout of its types. A program that differs from the library
// in one must fail to link where such a type would cross, so these put the switch into the symbol.
//
// JOBPOOL_RETURNS_CONTAINER is for a function of the library, since no symbol names a return type.
// JOBPOOL_HOLDS_STRING is for a struct that crosses with a std::string in it.
#if defined(_GLIBCXX_DEBUG) && defined(__GLIBCXX__)
#define JOBPOOL_RETURNS_CONTAINER [[gnu::abi_tag("needs_same_GLIBCXX_DEBUG")]]
#else
#define JOBPOOL_RETURNS_CONTAINER
#endif
#if defined(__GLIBCXX__) && !_GLIBCXX_USE_CXX11_ABI
#define JOBPOOL_HOLDS_STRING [[gnu::abi_tag("needs_same_GLIBCXX_USE_CXX11_ABI")]]
#else
#define JOBPOOL_HOLDS_STRING
#endif
