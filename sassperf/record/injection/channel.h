// A process's connection to `sassperf record`. Parameters and contents go this way, and so never reach a file
// before the private parts have been left out.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

namespace sassperf {

class Channel {
public:
    // The greeting is a question that opens each connection.
    Channel(std::string path, std::string greeting)
        : path_(std::move(path)), greeting_(std::move(greeting)) {}

    void Send(std::string_view bytes) {
        if (!IsOpen()) Connect();
        while (!bytes.empty()) {
            ssize_t sent = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent < 0 && errno != EINTR) Fail(errno);
            if (sent > 0) bytes.remove_prefix(sent);
        }
    }

    std::string ReceiveLine() {
        std::string line;
        while (line.empty() || line.back() != '\n') {
            char bytes[4096];
            ssize_t received = recv(descriptor_, bytes, sizeof bytes, 0);
            if (received == 0 || (received < 0 && errno != EINTR)) Fail(received ? errno : EPIPE);
            if (received > 0) line.append(bytes, received);
        }
        return line;
    }

private:
    [[noreturn]] static void Fail(int error) {
        throw std::system_error(error, std::generic_category(), "cannot reach `sassperf record`");
    }

    // The program may close descriptors that it does not know, and give their numbers to its own files.
    bool IsOpen() const {
        struct stat status;
        return process_ == getpid() && fstat(descriptor_, &status) == 0 && S_ISSOCK(status.st_mode) &&
               status.st_ino == inode_;
    }

    void Connect() {
        sockaddr_un address{};
        address.sun_family = AF_UNIX;
        path_.copy(address.sun_path, sizeof address.sun_path - 1);
        int fresh = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        struct stat status;
        if (connect(fresh, reinterpret_cast<sockaddr*>(&address), sizeof address) || fstat(fresh, &status)) {
            int error = errno;
            close(fresh);
            Fail(error);
        }
        descriptor_ = fresh;
        inode_ = status.st_ino;
        process_ = getpid();
        Send(greeting_);
        ReceiveLine();
    }

    std::string path_, greeting_;
    int descriptor_ = -1;
    ino_t inode_ = 0;
    pid_t process_ = 0;
};

}  // namespace sassperf
