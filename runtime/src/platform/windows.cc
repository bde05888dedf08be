#include <malloc.h>
#include <windows.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <iterator>
#include <memory>

#include "platform/platform.h"

namespace edgeflow::platform {
namespace {

// Blocks this large are whole pages, so that freeing them gives the memory back to the system.
constexpr Index kPagedBytes = Index{1} << 20;

struct Free {
  void operator()(void* block) const { std::free(block); }
};
template <typename T>
using Owned = std::unique_ptr<T[], Free>;

template <typename T>
Owned<T> zeroed(size_t count) {
  return Owned<T>(static_cast<T*>(std::calloc(count, sizeof(T))));
}

Status failure(DWORD error) {
  // The usual causes read as they do on other systems.
  if (error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND) {
    return fail(EF_BAD_MODEL, "{}", std::strerror(ENOENT));
  }
  if (error == ERROR_NOT_ENOUGH_MEMORY || error == ERROR_COMMITMENT_LIMIT) return out_of_memory();
  wchar_t wide[256];
  char text[3 * std::size(wide)];
  const DWORD one_line =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  const bool described =
      FormatMessageW(one_line, nullptr, error, 0, wide, std::size(wide), nullptr) &&
      WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof(text), nullptr, nullptr);
  return fail(EF_BAD_MODEL, "{}(Windows error {})", described ? text : "", error);
}

// In UTF-16 and absolute. A path of MAX_PATH characters or more gets the prefix that lifts that
// limit: C:\a becomes \\?\C:\a, and \\server\a becomes \\?\UNC\server\a.
Status to_system_path(const char* path, Owned<wchar_t>& result) {
  if (!*path) return failure(ERROR_PATH_NOT_FOUND);
  const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, nullptr, 0);
  if (!length) return fail(EF_BAD_MODEL, "the path is not UTF-8");
  const Owned<wchar_t> given = zeroed<wchar_t>(length);
  if (!given) return out_of_memory();
  MultiByteToWideChar(CP_UTF8, 0, path, -1, given.get(), length);

  const DWORD capacity = GetFullPathNameW(given.get(), 0, nullptr, nullptr);
  if (!capacity) return failure(GetLastError());
  constexpr wchar_t kSharePrefix[] = LR"(\\?\UNC\)";
  const Owned<wchar_t> full = zeroed<wchar_t>(capacity);
  result = zeroed<wchar_t>(std::size(kSharePrefix) + capacity);
  if (!full || !result) return out_of_memory();
  GetFullPathNameW(given.get(), capacity, full.get(), nullptr);

  const bool is_share = std::wcsncmp(full.get(), LR"(\\)", 2) == 0;
  const bool has_prefix = is_share && (full[2] == '?' || full[2] == '.');
  const bool needs_prefix = capacity > MAX_PATH && !has_prefix;
  if (needs_prefix) std::wcscpy(result.get(), is_share ? kSharePrefix : LR"(\\?\)");
  std::wcscat(result.get(), full.get() + (needs_prefix && is_share ? 2 : 0));
  return {};
}

Status map_handle(HANDLE file, Mapping& mapping) {
  BY_HANDLE_FILE_INFORMATION facts = {};
  if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts)) {
    return fail(EF_BAD_MODEL, "it is not a file");
  }
  if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
    return fail(EF_BAD_MODEL, "it is a folder");
  const size_t size = size_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
  if (size == 0) return {};
  HANDLE section = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (!section) return failure(GetLastError());
  const void* data = MapViewOfFile(section, FILE_MAP_READ, 0, 0, size);
  const DWORD error = GetLastError();
  CloseHandle(section);
  if (!data) return failure(error);
  mapping = {data, size};
  return {};
}

// How many of the machine's cores the process's job allows, which is how a container limits them.
Index quota_cores(Index all_cores) {
  // JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, which older MinGW headers lack.
  struct {
    DWORD flags;
    DWORD rate;  // in ten-thousandths of the whole machine
  } control = {};
  constexpr DWORD kEnabledWithHardCap = 0x1 | 0x4;
  const bool is_capped = QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation,
                                                   &control, sizeof(control), nullptr) &&
                         (control.flags & kEnabledWithHardCap) == kEnabledWithHardCap;
  return is_capped ? divide_up(all_cores * control.rate, 10000) : all_cores;
}

}  // namespace

void* allocate(Index bytes) {
  if (bytes < kPagedBytes) return _aligned_malloc(bytes, kCacheLine);
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void release(void* block, Index bytes) {
  if (bytes < kPagedBytes) {
    _aligned_free(block);
  } else {
    VirtualFree(block, 0, MEM_RELEASE);
  }
}

Status map_file(const char* path, Mapping& mapping) {
  Owned<wchar_t> system_path;
  EF_TRY(to_system_path(path, system_path));
  // Sharing deletion lets others rename the file while it is mapped, to put a new one in its place.
  // Backup semantics let a folder be opened, and so be recognised.
  HANDLE file = CreateFileW(system_path.get(), GENERIC_READ,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) return failure(GetLastError());
  const Status status = map_handle(file, mapping);
  CloseHandle(file);
  return status;
}

void unmap_file(const Mapping& mapping) {
  if (mapping.data) UnmapViewOfFile(mapping.data);
}

// Unlocking pages that are not locked takes them out of the working set.
void drop_pages(const void* start, Index bytes) { VirtualUnlock(const_cast<void*>(start), bytes); }

Index second_level_cache() {
  using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  const size_t count = bytes / sizeof(Entry);
  const Owned<Entry> entries = zeroed<Entry>(count);
  if (!entries || !GetLogicalProcessorInformation(entries.get(), &bytes)) return 0;
  for (size_t i = 0; i < count; ++i) {
    const Entry& entry = entries[i];
    if (entry.Relationship == RelationCache && entry.Cache.Level == 2) return entry.Cache.Size;
  }
  return 0;
}

int usable_cores() {
  const Index all_cores = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  // A mask covers one group of up to 64 cores. It is empty if the process spans several.
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  const Index cores = allowed ? __builtin_popcountll(allowed) : all_cores;
  return static_cast<int>(greater(lesser(cores, quota_cores(all_cores)), 1));
}

double seconds() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER ticks_per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&ticks_per_second);
  return static_cast<double>(ticks.QuadPart) / static_cast<double>(ticks_per_second.QuadPart);
}

// getenv reads the C library's own copy, which misses what an app with another C library has set.
// The runtime's variables are short words, and it refuses any other value.
const char* environment(const char* name) {
  thread_local char value[64];
  const DWORD length = GetEnvironmentVariableA(name, value, sizeof(value));
  if (length >= sizeof(value)) return "(too long)";
  return length ? value : nullptr;
}

}  // namespace edgeflow::platform
