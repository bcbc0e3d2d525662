#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace opcost::testing {

/// A new temporary folder, removed with its contents at the end of the scope.
class scratch_folder {
 public:
  scratch_folder() : path_(std::filesystem::temp_directory_path() / "opcost-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& content) const {
    std::ofstream{*this / name, std::ios::binary} << content;
    return *this / name;
  }

  std::string read(const std::string& name) const {
    std::ostringstream content;
    content << std::ifstream{*this / name, std::ios::binary}.rdbuf();
    return content.str();
  }

 private:
  std::string path_;
};

}  // namespace opcost::testing
