// What is known of global memory: the buffers' contents, and what the launch has stored over them.
#pragma once

#include <cstring>

#include "../interp/inputs.hpp"

namespace sassperf {

class Contents {
public:
    static constexpr u64 kPageWords = 64, kPageBytes = 4 * kPageWords;

    struct Page {
        std::array<u32, kPageWords> words;
        u64 known;  // One bit for each word.
    };
    // Each page as the clusters that stored to it have left it, in their order. A cluster that is run again
    // thus finds what it found the first time.
    using History = std::unordered_map<u64, std::vector<std::pair<u64, Page>>>;

    explicit Contents(const std::vector<Span>& spans) : spans_(spans), uses_(spans.size()) {}

    void begin_cluster(u64 number) {
        cluster_ = number;
        own_.clear();
    }

    // Lets later clusters see what this one has stored.
    void commit() {
        for (auto& [number, page] : own_) (*history)[number].emplace_back(cluster_, page);
        own_.clear();
    }

    // Of at most a word.
    std::optional<u32> load(u64 address, u32 bytes) {
        const Span* span = span_of(address, bytes);
        if (!span) return {};
        note(span, kRead);
        ++loads;
        span->reached = std::max(span->reached, address - span->address + bytes);
        if (const Page* page = stored_page(address / kPageBytes)) {
            u64 word = address % kPageBytes / 4;
            return page->known >> word & 1 ? std::optional(page->words[word] >> 8 * (address & 3))
                                           : std::nullopt;
        }
        u32 value = 0;
        const u8* from = span->data + (address - span->address);
        bytes == 4 ? std::memcpy(&value, from, 4) : std::memcpy(&value, from, bytes);
        return value;
    }

    // A word that is no data to the kernel, such as a tensor map's, and so is not counted among its loads.
    std::optional<u32> peek(u64 address) {
        u64 before = loads;
        std::optional<u32> word = load(address, 4);
        loads = before;
        return word;
    }

    // A recording keeps a buffer as far as its own sample of the blocks read it, and another sample may read
    // a little further. The last element then stands for those.
    std::optional<u32> load_just_past_end(u64 address, u32 bytes, const std::map<u64, bool>& buffer_ends) {
        auto after = std::ranges::upper_bound(spans_, address, {}, &Span::address);
        if (after == spans_.begin()) return {};
        const Span& span = after[-1];
        u64 end = span.address + span.bytes;
        if (address + bytes <= end || address + 8 - end > span.bytes / kOverreach) return {};
        auto own_end = buffer_ends.upper_bound(span.address);
        if (own_end != buffer_ends.end() && own_end->first <= address) return {};
        u64 reached = span.reached;
        std::optional<u32> last = load(end / 8 * 8 - 8 + address % 8, bytes);
        span.reached = reached;
        return last;
    }

    void store(u64 address, u32 bytes, std::optional<u32> value) {
        if (!span_of(address, bytes)) return;
        Page& page = own_page(address / kPageBytes);
        u64 word = address % kPageBytes / 4, bit = u64{1} << word;
        u32 shift = 8 * (address & 3), bits = bytes < 4 ? ((1u << 8 * bytes) - 1) << shift : ~0u;
        page.words[word] = (page.words[word] & ~bits) | (value.value_or(0) << shift & bits);
        page.known = !value ? page.known & ~bit : bytes < 4 ? page.known : page.known | bit;
    }

    // Following every store's value costs much, so that waits until a buffer is both read and written.
    void note_store(u64 address) {
        if (const Span* span = span_of(address, 1)) note(span, kWritten);
    }

    bool empty() const { return spans_.empty(); }

    std::shared_ptr<History> history = std::make_shared<History>();
    u64 loads = 0, copied_pages = 0;
    bool reads_own_stores = false;

private:
    static constexpr u8 kRead = 1, kWritten = 2;
    static constexpr u64 kOverreach = 64;

    void note(const Span* span, u8 use) {
        reads_own_stores |= (uses_[span - spans_.data()] |= use) == (kRead | kWritten);
    }

    const Span* span_of(u64 address, u32 bytes) {
        auto holds = [&](const Span* span) {
            return span && address - span->address < span->bytes &&
                   address - span->address + bytes <= span->bytes;
        };
        if (holds(last_)) return last_;
        auto after = std::ranges::upper_bound(spans_, address, {}, &Span::address);
        return after != spans_.begin() && holds(&after[-1]) ? last_ = &after[-1] : nullptr;
    }

    const Page* stored_page(u64 number) const {
        if (auto own = own_.empty() ? own_.end() : own_.find(number); own != own_.end()) return &own->second;
        auto versions = history->empty() ? history->end() : history->find(number);
        if (versions == history->end()) return nullptr;
        auto later = std::ranges::lower_bound(versions->second, cluster_, {}, &std::pair<u64, Page>::first);
        return later == versions->second.begin() ? nullptr : &later[-1].second;
    }

    Page& own_page(u64 number) {
        if (auto own = own_.find(number); own != own_.end()) return own->second;
        ++copied_pages;
        if (const Page* earlier = stored_page(number)) return own_[number] = *earlier;
        Page& page = own_[number] = {};
        for (u64 byte = 0; byte < kPageBytes; ++byte) {
            u64 address = number * kPageBytes + byte;
            const Span* span = span_of(address, 1);
            if (!span) continue;
            page.words[byte / 4] |= u32{span->data[address - span->address]} << 8 * (byte & 3);
            page.known |= u64{1} << byte / 4;
        }
        return page;
    }

    const std::vector<Span>& spans_;
    std::vector<u8> uses_;
    const Span* last_ = nullptr;
    u64 cluster_ = 0;
    std::unordered_map<u64, Page> own_;
};

}  // namespace sassperf
