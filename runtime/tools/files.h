// Whole files, for edgeflow-run. Each function gives why it failed, or "" if it did not.
#pragma once

#include <string>

namespace edgeflow::tools {

using Problem = std::string;

Problem read_file(const std::string& path, std::string& contents);
// Readers see all of the old file or all of the new one.
Problem write_file(const std::string& path, const std::string& contents);
Problem make_folders(const std::string& path);

}  // namespace edgeflow::tools
