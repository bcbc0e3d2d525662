#include <doctest/doctest.h>

#include <algorithm>
#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/varlen_attention.hpp>
#include <string>
#include <utility>

namespace attention_latency {
namespace {

using namespace opcost;

/// The shipped constants, under one version of the formulas.
profile shipped(const char* id, int version = kernel_fit::latest_version) {
  const profile measured = profile_of(device_named(id));
  profile target{.device = measured.device};
  for (kernel_fit fit : measured.fits) {
    fit.version = version;
    target.fits.push_back(fit);
  }
  return target;
}

const profile h100 = shipped("h100-sxm");

template <op Op>
double us(const Op& operation, const profile& target = h100) {
  return predict(operation, target, {.launch = launch_mode::graph}).time->us();
}

attention<> llama(dim batch, dim q_len, dim kv_len) {
  return {.batch = batch,
          .q_heads = 32,
          .kv_heads = 8,
          .q_len = q_len,
          .kv_len = kv_len,
          .head_dim = 128,
          .mask = attention_mask::causal_bottom_right,
          .type = dtype::bf16};
}

varlen_attention<> packed(const sequence_lengths& q_lens, const sequence_lengths& kv_lens) {
  return {.q_lens = q_lens,
          .kv_lens = kv_lens,
          .q_heads = 32,
          .kv_heads = 8,
          .head_dim = 128,
          .mask = attention_mask::causal_bottom_right,
          .type = dtype::bf16};
}

attention<> latent(dim batch, dim heads, dim q_len, dim kv_len) {
  attention<> op = llama(batch, q_len, kv_len);
  op.q_heads = heads;
  op.kv_heads = 1;
  op.head_dim = 576;
  op.v_dim = 512;
  op.shared_kv = true;
  return op;
}

TEST_CASE("the time grows without a jump from decoding to many queries") {
  for (const char* id : {"b200-sxm", "h100-sxm", "a100-sxm-80gb", "l40s"}) {
    const profile target = shipped(id);
    for (const int batch : {1, 8, 64}) {
      for (const int keys : {128, 2048, 32768}) {
        for (int queries = 2; queries < 80; ++queries) {
          const double growth =
              us(llama(batch, queries + 1, keys), target) / us(llama(batch, queries, keys), target);
          INFO(std::string{id}, " batch ", batch, " keys ", keys, " queries ", queries);
          CHECK(growth >= (2 * queries < keys ? 0.999 : 0.97));
          if (queries >= 15 && queries <= 20) CHECK(growth <= 1.15);
        }
      }
    }
  }
}

TEST_CASE("one cached key changes little, although decoding kernels may start far more slowly") {
  for (const char* id : {"b200-sxm", "h100-sxm", "a100-sxm-80gb", "l40s"}) {
    const profile target = shipped(id);
    for (const int queries : {40, 77, 200, 1000}) {
      INFO(std::string{id}, " queries ", queries);
      CHECK(us(llama(1, queries, queries + 1), target) ==
            doctest::Approx(us(llama(1, queries, queries), target)).epsilon(0.05));
    }
  }
}

TEST_CASE("a fit of version 1 keeps the tiles that it was fitted with") {
  attention<> op = llama(4, 4096, 4096);
  op.head_dim = 192;
  op.v_dim = 128;
  CHECK(predict(op, shipped("h100-sxm", 1)).tile_m == 64);
  CHECK(predict(op, h100).tile_m == 128);
}

TEST_CASE("equal lengths take the same time in a packed batch") {
  for (const auto& [queries, keys] : {std::pair{1, 5000}, {20, 4096}, {700, 700}}) {
    const auto op = packed({repeated(queries, 6)}, {repeated(keys, 6)});
    CHECK(us(op) == doctest::Approx(us(llama(6, queries, keys))));
  }
  const auto prompts = packed({repeated(700, 6)}, {repeated(700, 6)});
  CHECK(us(backward(prompts)) == doctest::Approx(us(backward(llama(6, 700, 700)))));
}

TEST_CASE("uneven lengths pay for their own keys, and not for padding to the longest") {
  const auto decoding = packed({repeated(1, 64)}, {repeated(256, 63), 32768});
  CHECK(us(decoding) > 0.99 * us(llama(64, 1, 764)));  // As many keys, spread evenly.
  CHECK(us(decoding) < us(llama(64, 1, 32768)) / 4);
  CHECK(predict(decoding, h100).caveat != nullptr);

  const auto prompts = packed({repeated(512, 8), 8192}, {repeated(512, 8), 8192});
  const double apart = us(llama(8, 512, 512)) + us(llama(1, 8192, 8192));
  CHECK(us(prompts) == doctest::Approx(apart).epsilon(0.15));
}

TEST_CASE("chunks and dropped blocks save their share of the time") {
  const attention<> dense = llama(2, 32768, 32768);
  attention<> chunked = dense;
  chunked.chunk = 8192;
  CHECK(us(chunked) == doctest::Approx(us(llama(8, 8192, 8192))).epsilon(0.05));
  attention<> sparse = dense;
  sparse.density = 0.25;
  CHECK(us(sparse) / us(dense) > 0.2);
  CHECK(us(sparse) / us(dense) < 0.33);
  CHECK(predict(chunked, h100).caveat != nullptr);
  CHECK(predict(sparse, h100).caveat != nullptr);
}

TEST_CASE("chosen keys save time only where the heads of a query can share them") {
  attention<> shared = latent(1, 128, 32768, 32768);
  const double dense_us = us(shared);
  shared.top_k = 2048;
  CHECK(us(shared) < dense_us / 4);

  attention<> apart = llama(1, 8192, 8192);
  apart.top_k = 2048;
  CHECK(us(apart) == doctest::Approx(us(llama(1, 8192, 8192))));

  attention<> decoding = llama(32, 1, 65536);
  decoding.top_k = 2048;
  CHECK(us(decoding) == doctest::Approx(us(llama(32, 1, 2048))));
}

TEST_CASE("latent decoding reads its cache once, and few heads cost what a tile does") {
  const double cache_us = 128 * 32768.0 * 576 * 2 / 3.35e6;
  CHECK(us(latent(128, 8, 1, 32768)) > cache_us);
  CHECK(us(latent(128, 8, 1, 32768)) < 1.4 * cache_us);
  CHECK(us(latent(128, 1, 1, 32768)) ==
        doctest::Approx(us(latent(128, 8, 1, 32768))).epsilon(0.03));
  CHECK(predict(latent(1, 16, 1, 65536), h100).split > 4);
  CHECK(predict(latent(128, 128, 4, 32768), h100).limited_by == limit::compute);
}

/// The H100's constants for a bf16 prefill, as a fit of any group.
kernel_fit prefill_fit_as(kernel_group group, const char* library = "") {
  kernel_fit fit = *std::find_if(h100.fits.begin(), h100.fits.end(), [](const kernel_fit& each) {
    return each.group == kernel_group::attention_prefill && each.type == dtype::bf16;
  });
  fit.group = group;
  fit.library = library;
  return fit;
}

TEST_CASE("by the forward pass's constants, the backward pass takes at least its share of FLOPs") {
  profile target{.device = h100.device, .fits = {prefill_fit_as(kernel_group::attention_prefill)}};
  target.device.id = "unlisted";  // So that no shipped fit counts as its own.
  const attention<> op = llama(4, 16384, 16384);
  const double ratio = us(backward(op), target) / us(op, target);
  CHECK(ratio > 2.2);  // 2.5 in the main loop.
  CHECK(ratio < 3.5);
  CHECK(predict(backward(op), target).caveat != nullptr);
}

TEST_CASE("on no device is the backward pass faster than the forward pass") {
  const attention<> op = llama(4, 4096, 4096);
  for (const device& target : datasheets) {
    const maybe<duration> forward = predict(op, target).time;
    if (forward)
      CHECK_MESSAGE(*predict(backward(op), target).time > *forward * 1.5, target.id.c_str());
  }
}

TEST_CASE("the backward pass takes a backward fit of any library, and else a fit with its mask") {
  profile target{.device = h100.device,
                 .fits = {prefill_fit_as(kernel_group::attention_encoder, "unmasked"),
                          prefill_fit_as(kernel_group::attention_prefill, "masked")}};
  target.device.id = "unlisted";
  const attention<> op = llama(1, 512, 512);
  CHECK(predict(backward(op), target).library == "masked");
  target.fits.push_back(prefill_fit_as(kernel_group::attention_prefill));
  target.fits.push_back(prefill_fit_as(kernel_group::attention_backward, "backward"));
  CHECK(predict(backward(op), target).library == "backward");
  CHECK(predict(op, target).library == "");
}

}  // namespace
}  // namespace attention_latency
