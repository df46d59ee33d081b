#include "hasher.hpp"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace checksum {
namespace {

constexpr std::size_t kReadSize = std::size_t{128} * 1024;

class Sha256 {
 public:
  Sha256() { Check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }

  // Keeps the algorithm, which OpenSSL would otherwise look up under a lock for every file.
  void Restart() { Check(EVP_DigestInit_ex(context_.get(), nullptr, nullptr)); }

  void Add(const char* data, std::size_t size) {
    Check(EVP_DigestUpdate(context_.get(), data, size));
  }

  std::string FinishAsHex() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    Check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string hex;
    hex.reserve(2 * digest.size());
    for (const unsigned byte : digest) hex += {kDigits[byte / 16], kDigits[byte % 16]};
    return hex;
  }

 private:
  static void Check(int result) {
    if (result != 1) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   &EVP_MD_CTX_free};
};

struct CloseDescriptor {
  void operator()(const int* descriptor) const { close(*descriptor); }
};

int Open(const File& file) {
  if (file.path == "-") return dup(STDIN_FILENO);
  // A found file may have been replaced by a link or a pipe since its folder was listed.
  const int guards = file.kind == File::Kind::kFound ? O_NOFOLLOW | O_NONBLOCK : 0;
  return open(file.path.c_str(), O_RDONLY | O_NOCTTY | guards);
}

}  // namespace

Hasher::Hasher(Descriptors& descriptors) : descriptors_(descriptors) {
  fstat(STDOUT_FILENO, &output_);
  // OpenSSL would otherwise read its configuration at first use, when no descriptor may be free.
  OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr);
}

void Hasher::Hash(File& file, const std::stop_token& stop) {
  if (file.error) return;
  int descriptor = -1;
  const auto open_file = [&] {
    descriptor = Open(file);
    return descriptor >= 0;
  };
  const auto hash_file = [&] {
    const std::unique_ptr<const int, CloseDescriptor> closer(&descriptor);
    if (file.kind == File::Kind::kFound && IsLeftOut(descriptor)) return;
    HashContents(descriptor, file, stop);
  };
  if (const std::error_code error = descriptors_.Use(open_file, hash_file)) file.error = error;
}

// After `checksum . > SUMS`, a line for the half-written SUMS could never be verified.
bool Hasher::IsLeftOut(int descriptor) const {
  struct stat info {};
  if (fstat(descriptor, &info) != 0) return false;  // reading it will say what is wrong
  return !S_ISREG(info.st_mode) || (info.st_dev == output_.st_dev && info.st_ino == output_.st_ino);
}

void Hasher::HashContents(int descriptor, File& file, const std::stop_token& stop) {
  thread_local std::vector<char> buffer(kReadSize);
  thread_local Sha256 sha256;
  sha256.Restart();
  while (!stop.stop_requested()) {
    const ssize_t size = read(descriptor, buffer.data(), buffer.size());
    if (size < 0) {
      file.error = {errno, std::generic_category()};
      return;
    }
    if (size == 0) {
      file.digest = sha256.FinishAsHex();
      return;
    }
    sha256.Add(buffer.data(), static_cast<std::size_t>(size));
    bytes_read_.fetch_add(static_cast<std::uint64_t>(size), std::memory_order_relaxed);
  }
}

}  // namespace checksum
