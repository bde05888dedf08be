#include "files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace edgeflow::tools {
namespace {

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
  if (stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return "cannot write " + path + ": it is not a regular file";
  }
  const std::string temporary = path + "." + std::to_string(getpid()) + ".partial";
  std::FILE* file = std::fopen(temporary.c_str(), "wb");
  if (!file) return system_problem("write", path);
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0 &&
                       std::rename(temporary.c_str(), path.c_str()) == 0;
  Problem problem = written ? "" : system_problem("write", path);
  std::fclose(file);
  if (!written) std::remove(temporary.c_str());
  return problem;
}

Problem make_folders(const std::string& path) {
  for (size_t end = 1; end <= path.size(); ++end) {
    if (end < path.size() && path[end] != '/') continue;
    const std::string folder = path.substr(0, end);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      return system_problem("make the folder", folder);
    }
  }
  return "";
}

}  // namespace edgeflow::tools
