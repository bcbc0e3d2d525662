// Shape arithmetic that the compiler checks. It needs only -std=c++20 -Iinclude.

#include <cstdio>
#include <opcost/ops.hpp>

using namespace opcost::literals;

// One stage of a kernel's pipeline holds a tile of A and a tile of B.
constexpr opcost::gemm<opcost::bf16> tile{.m = 128, .n = 256, .k = 64};
constexpr int stages = 4;

static_assert(stages * cost_of(tile).read <= 227_KiB, "the pipeline outgrows shared memory");
static_assert(*cost_of(tile).intensity() > 30, "the tile is too small to hide its loads");

// A layer's output must be what the next layer expects.
constexpr opcost::conv<opcost::f16> stem{.batch = 8,
                                         .c_in = 3,
                                         .c_out = 64,
                                         .input = {224, 224},
                                         .kernel = 7,
                                         .stride = 2,
                                         .padding = 3};

static_assert(output_shape(stem) == opcost::shape{8, 64, 112, 112});
static_assert(cost_of(backward(stem)).flops == 2 * cost_of(stem).flops);

int main(int argc, char** /*argv*/) {
  // The same descriptors take sizes and types that are known only at run time.
  const opcost::linear<> layer{
      .m = 512 * argc, .n = 4096, .k = 4096, .a = opcost::dtype::bf16, .b = opcost::dtype::q4_0};
  const opcost::cost work = cost_of(layer);
  std::printf("%s: %s FLOPs, %s bytes\n", label_of(layer).c_str(), to_text(work.flops).c_str(),
              to_text(work.traffic()).c_str());
}
