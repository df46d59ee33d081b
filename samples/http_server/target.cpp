#include "target.hpp"

#include <curl/curl.h>

#include <memory>
#include <new>

namespace http_server {
namespace {

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// Null if it is malformed. libcurl only parses here, and never connects.
Url Parse(const std::string& text) {
  Url url(curl_url(), curl_url_cleanup);
  if (!url) throw std::bad_alloc();
  constexpr unsigned kFlags = CURLU_PATH_AS_IS | CURLU_NON_SUPPORT_SCHEME;
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), kFlags) != CURLUE_OK) url.reset();
  return url;
}

std::optional<std::string> PartOf(const Url& url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url.get(), part, &text, 0) != CURLUE_OK) return std::nullopt;
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

}  // namespace

std::optional<AbsoluteTarget> ParseAbsoluteTarget(std::string_view target) {
  const Url url = Parse(std::string(target));
  if (!url || PartOf(url, CURLUPART_USER) || target.find('#') != std::string_view::npos) return {};
  const std::string scheme = PartOf(url, CURLUPART_SCHEME).value_or("");
  // libcurl forgives one slash or three, and would take the start of the path for the host.
  const std::string_view rest = target.substr(scheme.size());
  if (!rest.starts_with("://") || rest.starts_with(":///")) return {};
  std::string path = PartOf(url, CURLUPART_PATH).value_or("/");
  if (const auto query = PartOf(url, CURLUPART_QUERY)) path.append("?").append(*query);
  return AbsoluteTarget{scheme, path};
}

bool IsValidHost(std::string_view value) {
  // Each of these would make a part of the value count as another part of the URL.
  if (value.find_first_of("/?#@") != std::string_view::npos) return false;
  return value.empty() || Parse(std::string("http://").append(value)) != nullptr;
}

}  // namespace http_server
