#pragma once

#include <string>
#include <string_view>
#include <vector>

// Bytes from pairs of hexadecimal digits, with any spaces between the pairs.
inline std::vector<std::byte> hex(std::string_view digits) {
  std::vector<std::byte> bytes;
  for (std::size_t at = 0; (at = digits.find_first_not_of(' ', at)) < digits.size(); at += 2) {
    bytes.push_back(std::byte(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16)));
  }
  return bytes;
}
