// What one process records, for journal.py: code and counts in a folder of its own, and events over a socket.
// Nothing is buffered and nothing happens at exit, so a crash loses nothing.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <vector>

#include "channel.h"

namespace sassperf {

inline std::string Hex(std::string_view bytes) {
    std::string text;
    for (unsigned char byte : bytes) text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    return text;
}

inline std::string JsonString(std::string_view text) {
    std::string json = "\"";
    for (char letter : text) {
        bool plain = static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\';
        json += plain ? std::string(1, letter) : "\\u00" + Hex({&letter, 1});
    }
    return json + '"';
}

template <class Items, class Spell>
std::string JsonList(const Items& items, Spell spell) {
    std::string json;
    for (const auto& item : items) json += (json.empty() ? "" : ",") + spell(item);
    return "[" + json + "]";
}

template <class Value>
std::string Json(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
        return std::to_string(value);
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
        return JsonString(value);
    } else {
        return JsonList(value, [](const auto& item) { return Json(item); });
    }
}

// A part of a JSON object, after its comma.
template <class Value>
std::string Field(const std::string& name, const Value& value) {
    return ",\"" + name + "\":" + Json(value);
}

// A count in a mapped file: adding to it costs no system call, and outlives the process.
class Counter {
public:
    Counter() = default;
    Counter(uint64_t* count, size_t index) : count_(count), index_(index) {}
    explicit operator bool() const { return count_; }
    size_t index() const { return index_; }
    void Add() const { __atomic_fetch_add(count_, 1, __ATOMIC_RELAXED); }

private:
    uint64_t* count_ = nullptr;
    size_t index_ = 0;
};

class Journal {
public:
    // The folders' names sort in the order in which their processes began to use CUDA.
    Journal(const std::string& parent, const std::string& socket) {
        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        char name[64];
        snprintf(name, sizeof name, "/%012lld.%09ld-XXXXXX", static_cast<long long>(now.tv_sec), now.tv_nsec);
        folder_ = parent + name;
        if (!mkdtemp(folder_.data())) Fail(errno, folder_);
        channel_.emplace(socket, Line("hello", Field("folder", folder_.substr(parent.size() + 1))));
    }

    void WriteCode(int number, const char* suffix, std::string_view code) {
        File(folder_ + "/" + std::to_string(number) + suffix, O_WRONLY).Write(code);
    }

    void Tell(const std::string& type, const std::string& fields = "") {
        std::lock_guard lock(mutex_);
        channel_->Send(Line(type, fields));
    }

    // The answer is a line of words. The attachments follow the question as they are.
    std::istringstream Ask(const std::string& type, const std::string& fields = "",
                           const std::vector<std::string>& attachments = {}) {
        auto spell = [](const std::string& each) { return std::to_string(each.size()); };
        std::lock_guard lock(mutex_);
        channel_->Send(Line(type, fields + ",\"sizes\":" + JsonList(attachments, spell)));
        for (const std::string& each : attachments) channel_->Send(each);
        return std::istringstream(channel_->ReceiveLine());
    }

    // Once for each message. A problem that cannot be stored is printed.
    void WriteProblem(const std::string& message) {
        std::lock_guard lock(mutex_);
        if (!problems_.insert(message).second) return;
        try {
            Tell("problem", Field("message", message));
        } catch (const std::system_error&) {
            fprintf(stderr, "sassperf: warning: the recording is incomplete: %s\n", message.c_str());
        }
    }

    Counter NewCounter() {
        std::lock_guard lock(mutex_);
        size_t place = counters_ % (kPageBytes / sizeof(uint64_t));
        if (place == 0) page_ = File(folder_ + "/counts", O_RDWR).Map(counters_ * sizeof(uint64_t));
        return {page_ + place, counters_++};
    }

private:
    static constexpr size_t kPageBytes = 1 << 16;

    [[noreturn]] static void Fail(int error, const std::string& path) {
        throw std::system_error(error, std::generic_category(), "cannot write " + path);
    }

    // Open only briefly, since the program may close descriptors that it does not know.
    class File {
    public:
        File(const std::string& path, int mode)
            : path_(path), descriptor_(open(path.c_str(), mode | O_CREAT | O_CLOEXEC, 0666)) {
            if (descriptor_ < 0) Fail(errno, path_);
        }
        File(const File&) = delete;
        ~File() { close(descriptor_); }

        void Write(std::string_view bytes) const {
            while (!bytes.empty()) {
                ssize_t written = write(descriptor_, bytes.data(), bytes.size());
                if (written < 0 && errno != EINTR) Fail(errno, path_);
                if (written > 0) bytes.remove_prefix(written);
            }
        }

        uint64_t* Map(size_t offset) const {
            // With the space reserved, a full disk cannot end the program with SIGBUS.
            if (int error = posix_fallocate(descriptor_, offset, kPageBytes)) Fail(error, path_);
            void* page = mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, offset);
            if (page == MAP_FAILED) Fail(errno, path_);
            return static_cast<uint64_t*>(page);
        }

    private:
        std::string path_;
        int descriptor_;
    };

    static std::string Line(const std::string& type, const std::string& fields) {
        return "{\"type\":\"" + type + "\"" + fields + "}\n";
    }

    std::recursive_mutex mutex_;
    std::optional<Channel> channel_;
    std::string folder_;
    std::set<std::string> problems_;
    uint64_t* page_ = nullptr;
    size_t counters_ = 0;
};

}  // namespace sassperf
