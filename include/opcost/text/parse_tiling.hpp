#pragma once

#include <opcost/device/tile.hpp>
#include <opcost/text/parse.hpp>
#include <opcost/text/settings.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

/// The sizes, then any other members: `128x256x64,stages=4,threads=384`.
inline tiling parse_tiling(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string_view word : detail::split(text, ","))
    words.emplace_back(detail::trim(word));
  const bool sized = !words.empty() && words[0].find('=') == std::string::npos;
  const shape sizes = sized ? parse_shape(words[0]) : shape{};
  if (sizes.rank() != 3) throw error(detail::in_quotes(text) + " must start with the sizes, MxNxK");

  tiling tile{sizes[0], sizes[1], sizes[2]};
  const settings given = parse_settings({words.begin() + 1, words.end()});
  detail::field_filler fill{"tiling", given};
  fill("stages", tile.stages);
  fill("threads", tile.threads);
  fill("registers", tile.registers);
  fill("split_k", tile.split_k);
  fill("extra_shared_memory", tile.extra_shared_memory);
  fill("accumulator", tile.accumulator);
  fill("pack_heads", tile.pack_heads);
  fill.finish(unknown_keys::refuse);
  return tile;
}

}  // namespace opcost
