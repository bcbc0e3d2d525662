#pragma once

#include <opcost/core/config.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class family : unsigned char {
  matmul,
  convolution,
  attention,
  elementwise,
  reduction,
  softmax,
  norm,
  pooling,
  embedding,
  movement,  ///< Copies, concatenations and fills.
  view,
  other,
  scan,        ///< State-space layers and linear attention.
  collective,  ///< Transfers between devices.
  indexer,     ///< The scores by which sparse attention chooses its keys.
};

OPCOST_HD constexpr const char* name_of(family kind) {
  switch (kind) {
    case family::matmul: return "matmul";
    case family::convolution: return "convolution";
    case family::attention: return "attention";
    case family::elementwise: return "elementwise";
    case family::reduction: return "reduction";
    case family::softmax: return "softmax";
    case family::norm: return "norm";
    case family::pooling: return "pooling";
    case family::embedding: return "embedding";
    case family::movement: return "movement";
    case family::view: return "view";
    case family::other: return "other";
    case family::scan: return "scan";
    case family::collective: return "collective";
    case family::indexer: return "indexer";
  }
  return nullptr;
}

/// The families whose FLOPs are multiply-adds, run on matrix units and count towards MFU.
OPCOST_HD constexpr bool is_contraction(family kind) {
  return kind == family::matmul || kind == family::convolution || kind == family::attention ||
         kind == family::scan || kind == family::indexer;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
