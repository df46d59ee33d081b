#include "walk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <iterator>
#include <memory>
#include <utility>

namespace checksum {
namespace {

// Sorting needs the names in memory, so a wider folder is listed again for each run of this many.
constexpr std::size_t kNamesPerListing = 65'536;

struct CloseDirectory {
  void operator()(DIR* directory) const { closedir(directory); }
};

// Some file systems leave the type out of a listing. An entry that cannot be examined counts as a
// file, so that opening it reports why.
unsigned TypeOf(DIR* directory, const dirent& entry) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat info {};
  if (fstatat(dirfd(directory), entry.d_name, &info, AT_SYMLINK_NOFOLLOW) != 0) return DT_REG;
  return IFTODT(info.st_mode);
}

}  // namespace

Walk::Walk(std::vector<std::string> paths, Descriptors& descriptors)
    : descriptors_(descriptors), paths_(std::move(paths)) {}

std::optional<File> Walk::Next() {
  while (!folders_.empty() || next_path_ < paths_.size()) {
    auto file = folders_.empty() ? VisitNamed(std::move(paths_[next_path_++])) : StepInFolder();
    if (file) return file;
  }
  return std::nullopt;
}

std::optional<File> Walk::VisitNamed(std::string path) {
  if (path == "-") return File{std::move(path), File::Kind::kStream};
  struct stat info {};
  if (stat(path.c_str(), &info) != 0) {
    return File{std::move(path), File::Kind::kNamed, {errno, std::generic_category()}};
  }
  if (!S_ISDIR(info.st_mode)) {
    return File{std::move(path), S_ISREG(info.st_mode) ? File::Kind::kNamed : File::Kind::kStream};
  }
  while (path.ends_with('/')) path.pop_back();
  folders_.push_back({path + '/'});
  return std::nullopt;
}

std::optional<File> Walk::StepInFolder() {
  Folder& folder = folders_.back();
  if (!folder.names.empty()) {
    folder.last_taken = std::move(folder.names.extract(folder.names.begin()).value());
    std::string path = folder.path + folder.last_taken;
    if (!path.ends_with('/')) return File{std::move(path)};
    folders_.push_back({std::move(path)});
  } else if (!folder.has_unlisted) {
    folders_.pop_back();
  } else if (const std::error_code error = ListNextNames(folder)) {
    return File{.path = folder.path, .error = error};
  }
  return std::nullopt;
}

std::error_code Walk::ListNextNames(Folder& folder) {
  folder.has_unlisted = false;
  DIR* directory = nullptr;
  std::error_code read_error;
  const auto open_folder = [&] {
    directory = opendir(folder.path.c_str());
    return directory != nullptr;
  };
  const auto read_folder = [&] {
    const std::unique_ptr<DIR, CloseDirectory> closer(directory);
    read_error = ReadNextNames(directory, folder);
  };
  const std::error_code open_error = descriptors_.Use(open_folder, read_folder);
  return open_error ? open_error : read_error;
}

std::error_code Walk::ReadNextNames(DIR* directory, Folder& folder) {
  std::string name;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(directory);
    if (entry == nullptr) return {errno, std::generic_category()};

    name = entry->d_name;
    const unsigned type = TypeOf(directory, *entry);
    if (name == "." || name == ".." || (type != DT_DIR && type != DT_REG)) continue;
    if (type == DT_DIR) name += '/';
    if (name <= folder.last_taken) continue;
    if (folder.names.size() == kNamesPerListing) {
      folder.has_unlisted = true;
      if (name >= *folder.names.rbegin()) continue;
      folder.names.erase(std::prev(folder.names.end()));
    }
    folder.names.insert(name);
  }
}

}  // namespace checksum
