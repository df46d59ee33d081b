// libjxl on the pool.
#include <jxl/encode_cxx.h>
#include <jxl/thread_parallel_runner_cxx.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "libraries/situations.hpp"

namespace jobpool::test {
namespace {

JxlParallelRetCode RunJxl(void* opaque, void* jxl, JxlParallelRunInit init,
                          JxlParallelRunFunction work, std::uint32_t first, std::uint32_t last) {
  auto& pool = *static_cast<jobpool::Pool*>(opaque);
  const std::size_t threads =
      std::max<std::size_t>(std::min<std::size_t>(last - first, pool.Cap()), 1);
  if (const JxlParallelRetCode error = init(jxl, threads)) return error;
  std::vector<char> done(last - first);
  const auto run = [&](std::uint32_t begin, std::uint32_t end, std::size_t slot) {
    for (std::uint32_t i = begin; i < end; done[i++ - first] = 1) {
      if (done[i - first] == 0) work(jxl, i, slot);
    }
  };
  try {
    jobpool::ForRange(pool, first, last, run, {.workers = threads});
  } catch (const jobpool::Error&) {  // The pool was closed or cancelled.
    run(first, last, 0);
  }
  return 0;
}

// The image has several groups of 256 by 256 pixels, which are what libjxl shares out.
Bytes EncodeImage(const std::function<void(JxlEncoder*)>& set_runner) {
  constexpr std::uint32_t kSide = 520;
  Bytes pixels(std::size_t{kSide} * kSide * 3);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<unsigned char>(i / 97);
  const JxlEncoderPtr encoder = JxlEncoderMake(nullptr);
  set_runner(encoder.get());
  JxlBasicInfo info;
  JxlEncoderInitBasicInfo(&info);
  info.xsize = info.ysize = kSide;
  CHECK(JxlEncoderSetBasicInfo(encoder.get(), &info) == JXL_ENC_SUCCESS);
  JxlColorEncoding colours;
  JxlColorEncodingSetToSRGB(&colours, JXL_FALSE);
  CHECK(JxlEncoderSetColorEncoding(encoder.get(), &colours) == JXL_ENC_SUCCESS);
  JxlEncoderFrameSettings* const settings = JxlEncoderFrameSettingsCreate(encoder.get(), nullptr);
  JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_EFFORT, 3);
  const JxlPixelFormat format{3, JXL_TYPE_UINT8, JXL_NATIVE_ENDIAN, 0};
  CHECK(JxlEncoderAddImageFrame(settings, &format, pixels.data(), pixels.size()) ==
        JXL_ENC_SUCCESS);
  JxlEncoderCloseInput(encoder.get());

  Bytes file(pixels.size());
  unsigned char* next = file.data();
  std::size_t space = file.size();
  CHECK(JxlEncoderProcessOutput(encoder.get(), &next, &space) == JXL_ENC_SUCCESS);
  file.resize(file.size() - space);
  return file;
}

TEST_CASE("libjxl gives the same bytes on the pool as on its own threads") {
  const auto own = JxlThreadParallelRunnerMake(nullptr, kLibraryThreads);
  const Bytes expected = EncodeImage([&](JxlEncoder* encoder) {
    JxlEncoderSetParallelRunner(encoder, JxlThreadParallelRunner, own.get());
  });
  CheckEverySituation(expected, [](Pool& pool) {
    return EncodeImage(
        [&](JxlEncoder* encoder) { JxlEncoderSetParallelRunner(encoder, RunJxl, &pool); });
  });
}

}  // namespace
}  // namespace jobpool::test
