#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/import/json_input.hpp>
#include <opcost/import/trace/byte_stream.hpp>
#include <opcost/import/trace/event_decoder.hpp>
#include <opcost/import/trace/event_store.hpp>
#include <opcost/import/trace/events.hpp>
#include <opcost/import/trace/json_mender.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace opcost::detail::kineto {

/// Of one event, and of any other member of the outermost object.
inline constexpr std::size_t most_event_bytes = std::size_t{16} << 20U;

/// Some other kind of file, as opposed to a damaged trace.
class not_a_trace : public error {
 public:
  not_a_trace(const std::string& file, const std::string& cause)
      : error(file + ": not a PyTorch trace: " + cause) {}
};

/// Streams a trace through a small buffer.
///
/// Events go to simdjson a batch at a time. The end of a batch is a guess, the last `},{` in it,
/// and the batch parsing as a list proves the guess right. If it does not parse, its events are
/// taken one by one through the mender, which is slower but repairs a fault or says where it is.
class trace_reader {
 public:
  /// The default batch, with simdjson's index of it, stays in a core's L2 cache.
  explicit trace_reader(byte_stream& input, std::size_t batch_bytes = std::size_t{128} << 10U)
      : input_(input), batch_bytes_(batch_bytes) {
    trace_.file = input.name();
  }

  trace_events read() && {
    if (!read_document() || input_.was_cut()) trace_.cut_at = offset_ + unread().size();
    if (trace_.operators.empty() && trace_.gpu.empty()) {
      if (trace_.cut_at) throw fault(*trace_.cut_at, "the file ends before any operator or kernel");
      throw not_a_trace(trace_.file, has_event_list_
                                         ? "none of its events is an operator or a kernel"
                                         : "it has no traceEvents list");
    }
    return std::move(trace_);
  }

 private:
  static constexpr int end_of_input = -1;

  std::string_view unread() const { return {buffer_.data() + start_, end_ - start_}; }

  void consume(std::size_t size) {
    start_ += size;
    offset_ += size;
  }

  /// Reads until `size` bytes are unread, or the input ends.
  void want(std::size_t size) {
    if (end_ - start_ >= size || at_end_) return;
    std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
    end_ -= std::exchange(start_, 0);
    buffer_.resize(std::max({buffer_.size(), size, batch_bytes_}));
    while (end_ < size && !at_end_) {
      const std::size_t got = input_.read(buffer_.data() + end_, buffer_.size() - end_);
      end_ += got;
      at_end_ = got == 0;
    }
  }

  int next_token() {
    for (want(1); !unread().empty(); want(1)) {
      if (!is_space(unread().front())) return static_cast<unsigned char>(unread().front());
      consume(1);
    }
    return end_of_input;
  }

  bool take(char mark) {
    if (next_token() != mark) return false;
    consume(1);
    return true;
  }

  error fault(std::uint64_t at, const std::string& cause) const {
    return error(trace_.file + ": at byte " + std::to_string(at) + ", " + cause);
  }

  /// Returns false, for a cut, if the input ends here or only zeros follow, as they may after a
  /// crash. Anything else is a fault.
  bool cut_or_fault(const std::string& cause) {
    const std::uint64_t at = offset_;
    while (next_token() == '\0') consume(1);
    if (next_token() != end_of_input) throw fault(at, cause);
    offset_ = at;
    return false;
  }

  /// Appends the next value to `out`. Here and below, false means that the input was cut.
  bool read_value(std::string& out) {
    for (;; want(std::min(2 * unread().size() + 1, most_event_bytes + 1))) {
      const scan_result found = json_mender::scan(unread(), at_end_, out);
      if (found.state == scan_result::broken) {
        consume(found.at);
        return cut_or_fault(found.cause);
      }
      const bool whole = found.state == scan_result::whole;
      if ((whole ? found.at : unread().size()) > most_event_bytes)
        throw fault(offset_, "an event or other value passes the limit of 16 MiB");
      if (whole && found.mended && trace_.mended++ == 0) trace_.first_mended_at = offset_;
      if (whole) consume(found.at);
      if (whole || at_end_) return whole;
    }
  }

  bool read_document() {
    want(3);
    if (unread().starts_with("\xEF\xBB\xBF")) consume(3);
    const std::string_view head = unread().substr(0, 2);
    if (head == "\xFF\xFE" || head == "\xFE\xFF" || head == std::string_view{"{\0", 2})
      throw error(trace_.file + ": the text is UTF-16; convert it to UTF-8");
    if (next_token() == end_of_input) throw error(trace_.file + ": the file is empty");
    if (next_token() != '{' && next_token() != '[')
      throw not_a_trace(trace_.file, "it is neither JSON nor gzipped JSON");
    if (!(next_token() == '[' ? read_events() : read_members())) return false;
    if (next_token() != end_of_input) cut_or_fault("more text follows the end of the trace");
    return true;
  }

  bool read_members() {
    consume(1);
    while (!take('}')) {
      std::string key;
      std::string text;
      if (next_token() != '"') return cut_or_fault("a key in quotes is missing");
      if (!read_value(key)) return false;
      if (!take(':')) return cut_or_fault("a colon is missing");
      const bool is_event_list = key == "\"traceEvents\"" && next_token() == '[';
      if (!(is_event_list ? read_events() : read_value(text))) return false;
      if (key == "\"deviceProperties\"" || key == "\"computeProperties\"") read_devices(text);
      if (key == "\"distributedInfo\"")
        trace_.rank = whole_member(metadata_.parse(text, trace_.file), "rank");
      if (!take(',') && next_token() != '}')
        return cut_or_fault("a comma or a closing bracket is missing");
    }
    return true;
  }

  static std::optional<std::int64_t> whole_member(json_element object, std::string_view key) {
    const std::optional<json_element> value = json_member(object, key);
    const std::int64_t number = value ? parse_id(json_text(*value)) : no_id;
    return number >= 0 ? std::optional{number} : std::nullopt;
  }

  void read_devices(const std::string& text) {
    simdjson::dom::array list;
    if (metadata_.parse(text, trace_.file).get(list) != simdjson::SUCCESS) return;
    for (const json_element entry : list) {
      const std::optional<json_element> name = json_member(entry, "name");
      trace_.devices.push_back({.ordinal = whole_member(entry, "id").value_or(no_id),
                                .name = name ? json_text(*name) : "",
                                .sm_count = whole_member(entry, "numSms"),
                                .memory_bytes = whole_member(entry, "totalGlobalMem"),
                                .compute_major = whole_member(entry, "computeMajor"),
                                .compute_minor = whole_member(entry, "computeMinor")});
    }
  }

  bool read_events() {
    has_event_list_ = true;
    consume(1);
    while (!take(']')) {
      if (next_token() != '{') {
        if (trace_.events == 0 && next_token() > 0)
          throw not_a_trace(trace_.file, "its list does not hold events");
        return cut_or_fault("an event is missing");
      }
      if (!read_batch() && !read_one_event()) return false;
      if (!take(',') && next_token() != ']')
        return cut_or_fault("a comma between events is missing");
    }
    return true;
  }

  /// The length of `text` up to the `}` of its last `},{`, or 0.
  static std::size_t guess_batch(std::string_view text) {
    const auto before_space = [&](std::size_t end) {
      while (end > 0 && is_space(text[end - 1])) --end;
      return end;
    };
    for (auto open = text.rfind('{'); open != 0 && open != text.npos;
         open = text.rfind('{', open - 1)) {
      const std::size_t comma = before_space(open);
      const std::size_t close = comma > 0 && text[comma - 1] == ',' ? before_space(comma - 1) : 0;
      if (close > 0 && text[close - 1] == '}') return close;
    }
    return 0;
  }

  bool read_batch() {
    if (offset_ < one_by_one_until_) return false;
    want(batch_bytes_);
    const std::string_view text = unread().substr(0, batch_bytes_);
    const std::size_t size = guess_batch(text);
    if (size == 0 || !store(list_.assign("[").append(text.substr(0, size)), false)) {
      one_by_one_until_ = offset_ + text.size();
      return false;
    }
    consume(size);
    return true;
  }

  bool read_one_event() {
    const std::uint64_t at = offset_;
    if (!read_value(list_.assign("["))) return false;
    if (!store(list_, true)) throw fault(at, "an event is not valid JSON");
    return true;
  }

  bool store(std::string& open_list, bool depth_is_checked) {
    if (!decoder_.decode(open_list += ']', depth_is_checked)) return false;
    for (const raw_event& event : decoder_.events()) store_.add(event);
    trace_.events += decoder_.seen();
    return true;
  }

  byte_stream& input_;
  std::size_t batch_bytes_;
  std::string buffer_;
  std::size_t start_ = 0, end_ = 0;  ///< Of what is unread in the buffer.
  std::uint64_t offset_ = 0;         ///< Of `start_`, in the inflated text.
  std::uint64_t one_by_one_until_ = 0;
  bool at_end_ = false;
  bool has_event_list_ = false;
  std::string list_;
  event_decoder decoder_;
  json_input metadata_;
  trace_events trace_;
  event_store store_{trace_};
};

}  // namespace opcost::detail::kineto
