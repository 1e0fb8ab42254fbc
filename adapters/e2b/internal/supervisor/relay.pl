# Prints a supervisor's frames from an offset on. It fails if that supervisor is gone.
use strict;
use Socket qw(AF_UNIX SOCK_STREAM pack_sockaddr_un);

my ($address, $offset) = @ARGV;
$0 = 'parallel-cc-relay';
binmode STDOUT;
my $link;
socket $link, AF_UNIX, SOCK_STREAM, 0
  and connect $link, pack_sockaddr_un("\0$address")
  or die "it is no longer there\n";
syswrite $link, pack 'Q>', $offset;
while (sysread $link, my $data, 65536) {
  substr $data, 0, syswrite(STDOUT, $data) || exit, '' while length $data;
}
