#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "platform/platform.h"

namespace edgeflow::platform {
namespace {

constexpr Index kHugePage = Index{2} << 20;

// Blocks this large are mapped, so that freeing them gives the memory back to the system.
bool is_mapped(Index bytes) {
#if defined(EF_SANITIZED)
  return bytes < 0;  // a sanitizer guards only what malloc gives
#else
  return bytes >= kHugePage / 2;
#endif
}

Index mapped_size(Index bytes) {
  // Rounding up lets the last part be a huge page too, where at least half of it is used.
  return bytes % kHugePage >= kHugePage / 2 ? round_up(bytes, kHugePage)
                                            : round_up(bytes, sysconf(_SC_PAGESIZE));
}

// Huge pages fault in several times faster than small ones, and spare the TLB.
void* map_aligned(Index bytes) {
  void* place =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (place == MAP_FAILED) return nullptr;
  const auto gap = static_cast<Index>((0 - reinterpret_cast<uintptr_t>(place)) % kHugePage);
  char* start = static_cast<char*>(place) + gap;
  if (gap) munmap(place, gap);
  munmap(start + bytes, kHugePage - gap);
#if defined(MADV_HUGEPAGE)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}

#if defined(__linux__)
// Up to two numbers from the start of a small file; 0 for each that is missing.
void read_numbers(const char* path, long& first, long& second) {
  char text[64] = {};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file >= 0) {
    if (read(file, text, sizeof(text) - 1) < 0) text[0] = 0;
    close(file);
  }
  char* rest = nullptr;
  first = std::strtol(text, &rest, 10);
  second = std::strtol(rest, nullptr, 10);
}

// The cores' worth of time that the control group allows; 0 for no limit.
Index quota_cores() {
  long quota = 0;
  long period = 0;
  long unused = 0;
  read_numbers("/sys/fs/cgroup/cpu.max", quota, period);
  if (quota <= 0) {
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota, unused);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", period, unused);
  }
  return quota > 0 && period > 0 ? divide_up(quota, period) : 0;
}
#endif

}  // namespace

void* allocate(Index bytes) {
  if (is_mapped(bytes)) return map_aligned(mapped_size(bytes));
  void* block = nullptr;
  return posix_memalign(&block, kCacheLine, bytes) == 0 ? block : nullptr;
}

void release(void* block, Index bytes) {
  if (is_mapped(bytes)) {
    munmap(block, mapped_size(bytes));
  } else {
    std::free(block);
  }
}

Status map_file(const char* path, Mapping& mapping) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return fail(EF_BAD_MODEL, "{}", std::strerror(errno));
  struct stat facts = {};
  Status status;
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    status = fail(EF_BAD_MODEL, S_ISDIR(facts.st_mode) ? "it is a folder" : "it is not a file");
  } else if (facts.st_size != static_cast<Index>(facts.st_size)) {
    status = fail(EF_OUT_OF_MEMORY, "it is too large for a 32-bit program");
  } else if (facts.st_size > 0) {
    void* data = mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) {
      status = fail(errno == ENOMEM ? EF_OUT_OF_MEMORY : EF_BAD_MODEL, "{}", std::strerror(errno));
    } else {
      mapping = {data, static_cast<size_t>(facts.st_size)};
#if defined(MADV_HUGEPAGE)
      // A file that is read into huge pages is read sooner, and mapped with far fewer faults.
      if (facts.st_size >= kHugePage) madvise(data, facts.st_size, MADV_HUGEPAGE);
#endif
    }
  }
  close(file);
  return status;
}

void unmap_file(const Mapping& mapping) {
  if (mapping.data) munmap(const_cast<void*>(mapping.data), mapping.size);
}

void drop_pages(const void* start, Index bytes) {
  const auto before =
      static_cast<Index>(reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE));
  char* first_page = static_cast<char*>(const_cast<void*>(start)) - before;
  madvise(first_page, before + bytes, MADV_DONTNEED);
#if defined(MADV_NOHUGEPAGE)
  // With the advice that `map_file` gave, one row of a table would fetch huge pages from the disk.
  madvise(first_page, before + bytes, MADV_NOHUGEPAGE);
#endif
}

Index second_level_cache() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  return greater(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
  return 0;
#endif
}

int usable_cores() {
  Index cores = sysconf(_SC_NPROCESSORS_ONLN);
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
  if (const Index quota = quota_cores()) cores = lesser(cores, quota);
#endif
  return static_cast<int>(greater(cores, 1));
}

double seconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

const char* environment(const char* name) { return std::getenv(name); }

}  // namespace edgeflow::platform
