#pragma once

#include <prometheus/collectable.h>

#include <string_view>

#include "http.hpp"

namespace http_server {

// Serves "/", "/sleep?ms=N" and "/metrics".
Response Route(std::string_view target, const prometheus::Collectable& metrics);

}  // namespace http_server
