// Passes open sockets from one process to the next, so that a restart does not disconnect clients.
//
// They wait in the queue of a Unix socket, so that any number of them pass as one descriptor: through exec, or through
// systemd's file descriptor store. They close when nobody holds that descriptor.
#pragma once

#include "proxy/relay/kept_sockets.h"

namespace dogear::server {

// What the process before this one has left, if anything. A failure is logged, and costs only the sockets.
relay::KeptSockets take_over_sockets();

bool runs_under_systemd();

// Puts the sockets into systemd's store. systemd keeps them if it is restarting the service, and otherwise closes them.
void leave_with_systemd(const relay::KeptSockets& sockets);

// The path by which this process was started. The file there may be a newer release by now.
std::string own_binary();

// Replaces this process with that binary, and the same arguments. Throws std::system_error if it cannot.
[[noreturn]] void restart_in_place(relay::KeptSockets sockets);

}  // namespace dogear::server
