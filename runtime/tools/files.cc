#include "files.h"

#include <sys/stat.h>

#if defined(_WIN32)
#include <direct.h>
#include <io.h>
#include <process.h>
#include <windows.h>
#else
#include <unistd.h>
#endif

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace edgeflow::tools {
namespace {

#if defined(_WIN32)
// run.manifest makes these functions take UTF-8.
constexpr char kSeparators[] = "/\\";
int process_id() { return _getpid(); }
bool make_folder(const char* path) { return _mkdir(path) == 0; }
bool write_through(std::FILE* file) { return _commit(_fileno(file)) == 0; }
bool replace(const char* from, const char* to) {
  if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING)) return true;
  errno = EACCES;  // another program has the file open, or it is read-only
  return false;
}
#else
constexpr char kSeparators[] = "/";
int process_id() { return getpid(); }
bool make_folder(const char* path) { return mkdir(path, 0777) == 0; }
bool write_through(std::FILE* file) { return fsync(fileno(file)) == 0; }
bool replace(const char* from, const char* to) { return std::rename(from, to) == 0; }
#endif

Problem system_problem(const char* verb, const std::string& path) {
  const char* cause = std::strerror(errno);
  return Problem("cannot ") + verb + " " + path + ": " + cause;
}

}  // namespace

Problem read_file(const std::string& path, std::string& contents) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) return system_problem("read", path);
  contents.clear();
  char piece[1 << 14];
  while (!std::feof(file) && !std::ferror(file)) {
    contents.append(piece, std::fread(piece, 1, sizeof(piece), file));
  }
  Problem problem = std::ferror(file) ? system_problem("read", path) : "";
  std::fclose(file);
  return problem;
}

Problem write_file(const std::string& path, const std::string& contents) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) == 0 && (facts.st_mode & S_IFMT) != S_IFREG) {
    return "cannot write " + path + ": it is not a regular file";
  }
  const std::string temporary = path + "." + std::to_string(process_id()) + ".partial";
  std::FILE* file = std::fopen(temporary.c_str(), "wb");
  if (!file) return system_problem("write", path);
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                       std::fflush(file) == 0 && write_through(file);
  Problem problem = written ? "" : system_problem("write", path);
  std::fclose(file);  // Windows renames no file that is open
  if (written && !replace(temporary.c_str(), path.c_str())) problem = system_problem("write", path);
  if (!problem.empty()) std::remove(temporary.c_str());
  return problem;
}

Problem make_folders(const std::string& path) {
  struct stat facts = {};
  if (path.empty() || stat(path.c_str(), &facts) == 0) return "";
  // Only the last step's failure counts, since a drive or a server on the way is no folder to make.
  for (size_t end = 1; end < path.size(); ++end) {
    if (std::strchr(kSeparators, path[end])) make_folder(path.substr(0, end).c_str());
  }
  if (make_folder(path.c_str()) || errno == EEXIST) return "";
  return system_problem("make the folder", path);
}

}  // namespace edgeflow::tools
