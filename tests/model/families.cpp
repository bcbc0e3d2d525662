#include <filesystem>
#include <opcost/import/model_config.hpp>

#include "configs.hpp"
#include "models.hpp"
#include "support/errors.hpp"
#include "support/shared_data.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

/// Each figure that the reference has.
void check_reference_run(const model_config& config, json_element run, transformer_step step) {
  CAPTURE(step.seq.value());
  step.batch = number_at(run, "batch");
  step.types.base = *config.type;
  if (number_at(run, "encoder_seq") > 0) step.encoder_seq = number_at(run, "encoder_seq");
  const transformer_cost costed = cost_of_step(config.blocks, step);
  for (const auto& [key, kind] : {std::pair{"linear_forward", family::matmul},
                                  {"attention_forward", family::attention},
                                  {"indexer_forward", family::indexer},
                                  {"convolution_forward", family::convolution}}) {
    if (detail::json_member(run, key)) CHECK(family_flops(costed.work, kind) == text_at(run, key));
  }
  if (const auto cache = detail::json_member(run, "cache_bytes_per_sequence"))
    CHECK(digits(costed.size.kv_cache.value) == digits(step.batch * number_at(*cache, "total")));
}

}  // namespace

TEST_CASE("recent families have the counts and the cache of the reference" *
          testing::needs_shared("oracle/more-models/expected.json")) {
  const std::string path = shared_file("oracle/more-models/expected.json");
  detail::json_input input;
  const simdjson::dom::array entries = input.parse(read_text_file(path), path).get_array();
  for (const json_element entry : entries) {
    const std::string name = text_at(entry, "name");
    CAPTURE(name);
    const model_config config =
        read_model_config(shared_file("oracle/more-models/" + text_at(entry, "config")));
    CHECK(detail::join(config.unused_keys) == "");
    const transformer_cost least = cost_of_step(config.blocks, {.seq = 1});
    const auto count_at = [&](const char* key) {
      return text_at(entry, detail::json_member(entry, key) ? key : "parameters");
    };
    CHECK(digits(least.size.parameters) == count_at("parameters"));
    CHECK(digits(least.size.active_parameters) == count_at("active_parameters"));
    CHECK(digits(*least.all_parameters) == count_at("all_parameters"));
    for (const json_element run : simdjson::dom::array{entry["runs"]}) {
      const char* length = detail::json_member(run, "seq") ? "seq" : "image_seq";
      for (const bool fused : {false, true})
        check_reference_run(config, run, {.seq = number_at(run, length), .fused_experts = fused});
    }
    if (const auto decode = detail::json_member(entry, "decode"))
      check_reference_run(config, *decode, {.seq = 1, .past = number_at(*decode, "past")});
  }
}

TEST_CASE("the configs of the measured runs load, with every key understood" *
          testing::needs_shared("end-to-end/configs/glm-5.json")) {
  for (const auto& file : std::filesystem::directory_iterator{shared_file("end-to-end/configs")}) {
    const std::string path = file.path();
    CAPTURE(path);
    std::vector<std::string> unused = read_model_config(path).unused_keys;
    std::erase(unused, "padded_vocab_size");  // Megatron's, which transformers ignores too.
    CHECK(detail::join(unused) == "");
  }
}

TEST_CASE("a multimodal config gives its text model, with the type and the head of the whole") {
  const model_config config = config_with("gemma3", R"("dtype": "float16",
      "architectures": ["Gemma3ForSequenceClassification"], "text_config": {"hidden_size": 64})");
  CHECK(config.model_type == "gemma3");
  CHECK(*config.type == dtype::f16);
  CHECK(config.model.hidden == 64);
  CHECK(config.model.head.labels == 2);
  CHECK(config.warnings.empty());
  const char* tied_below = R"("text_config": {"tie_word_embeddings": true})";
  CHECK(contains(detail::join(config_with("qwen3_vl", tied_below).warnings),
                 "only at the top level"));
}

TEST_CASE("T5 has a head of its own where the config unties it") {
  const auto parameters = [](const char* members) {
    return size_of(config_with("t5", members).blocks).parameters;
  };
  CHECK(parameters(R"("tie_word_embeddings": false)") ==
        parameters(R"("tie_word_embeddings": true)") + 32128 * 512);
}

TEST_CASE("an unknown type read as a known one is inexact, and lists the keys that it left") {
  const std::string members = R"("hidden_size": 64, "architectures": ["NewForCausalLM"],
      "novel_rank": 3, "rms_norm_eps": 1e-5)";
  const model_config config = config_with("new", members, "llama");
  const transformer_cost costed = cost_of_step(config.blocks, {.seq = 3});
  CHECK_FALSE(costed.work.total.work.exact);
  CHECK(detail::join(config.unused_keys) == "novel_rank");
  CHECK(config.warnings.size() == 1);
  CHECK(costed.size.parameters == size_of(config_with("llama", members).model).parameters);
  CHECK(config_with("llama", members, "Llama").blocks.exact);

  const model_config wrapped =
      config_with("new_vl", R"("text_config": {"vocab_size": 7})", "qwen2");
  CHECK(wrapped.model.vocab == 7);
  CHECK_FALSE(cost_of_step(wrapped.blocks, {.seq = 3}).all_parameters);
  OPCOST_CHECK_ERROR("nearest: llama", config_with("new", members, "lama"));
}

TEST_CASE("a number past 64 bits matters only in a key that is read") {
  const std::string huge = "1000000000000000019884624838656";
  const std::string members =
      R"("_a": "\" 1", "_b": [-1e999, NaN], "vocab_size": 7, "_c": )" + huge;
  CHECK(config_with("llama", members).model.vocab == 7);
  OPCOST_CHECK_ERROR("'vocab_size'", config_with("llama", R"("vocab_size": )" + huge));
}

TEST_CASE("paths have their checkpoint's names") {
  const auto path_in = [](const char* type, const char* path) {
    return config_with(type, R"("vocab_size": 7)").blocks.checkpoint_path(path);
  };
  CHECK(path_in("mixtral", "layers.3.mlp.router") == "layers.3.block_sparse_moe.gate");
  CHECK(path_in("qwen2_moe", "layers.0.mlp.shared_gate") == "layers.0.mlp.shared_expert_gate");
  CHECK(path_in("gpt2", "layers.1.self_attn.o_proj") == "h.1.attn.c_proj");
  CHECK(path_in("llama", "layers.1.mlp.up_proj") == "layers.1.mlp.up_proj");
  CHECK(path_in("bert", "layers.1.self_attn.q_proj") == "encoder.layer.1.attention.self.query");
  CHECK(path_in("t5", "layers.1.cross_attn.o_proj") == "block.1.EncDecAttention.o");
  CHECK(path_in("whisper", "layers.1.cross_attn.o_proj") == "layers.1.encoder_attn.out_proj");
}

TEST_CASE("keys that publishers write, and that change no cost, raise no warning") {
  const char* const cases[][2] = {
      {"qwen3_moe", R"("use_qk_norm": true, "shared_expert_intermediate_size": 0)"},
      {"qwen3_5_text", R"("output_gate_type": "swish")"},
      {"glm_moe_dsa", R"("index_share_for_mtp_iteration": true, "moe_router_dtype": "float32")"},
      {"nemotron_h", R"("partial_rotary_factor": 1.0)"}};
  for (const auto& entry : cases)
    CHECK(detail::join(config_with(entry[0], entry[1]).warnings) == "");
  CHECK(config_with("qwen3_moe", R"("shared_expert_intermediate_size": 8)").warnings.size() == 1);
}

TEST_CASE("an impossible config is refused, naming the key") {
  const char* const cases[][3] = {{"llama", "num_key_value_heads", "5"},
                                  {"llama", "hidden_size", "100"},
                                  {"gpt2", "n_head", "5"},
                                  {"mixtral", "num_experts_per_tok", "9"},
                                  {"gpt_oss", "layer_types", R"(["full_attention"])"},
                                  {"llama4_text", "no_rope_layers", "[1]"},
                                  {"gemma4_text", "num_kv_shared_layers", "30"},
                                  {"gemma4_text", "num_kv_shared_layers", "27"},
                                  {"gemma4_text", "enable_moe_block", "true"},
                                  {"gemma4_text", "per_layer_config", R"({"30": {}})"},
                                  {"qwen3_next", "linear_num_key_heads", "5"},
                                  {"deepseek_v3", "num_key_value_heads", "8"},
                                  {"deepseek_v32", "q_lora_rank", "null"},
                                  {"deepseek_v32", "num_experts", "4"},
                                  {"glm_moe_dsa", "index_topk_pattern", R"("FS")"},
                                  {"minimax_m2", "rotary_dim", "129"},
                                  {"mamba2", "expand", "3"},
                                  {"mamba2", "n_groups", "3"},
                                  {"nemotron_h", "hybrid_override_pattern", R"("MX")"},
                                  {"whisper", "decoder_attention_heads", "5"},
                                  {"vit", "patch_size", "300"},
                                  {"vit", "image_size", "[1, 2, 3]"},
                                  {"clip", "vision_config", "3"},
                                  {"gemma3", "text_config", R"({"hidden_size": 0})"}};
  for (const auto& entry : cases) {
    const std::string key = entry[1];
    OPCOST_CHECK_ERROR("'" + key + "'", config_with(entry[0], "\"" + key + "\": " + entry[2]));
  }
}
