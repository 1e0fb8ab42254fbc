# Runs one command inside the VM. frame.go describes the frames.
# It uses only modules of Debian's perl-base.
use strict;
use Fcntl qw(F_GETFL F_SETFL O_NOCTTY O_NONBLOCK O_RDWR);
use POSIX ();
use Socket qw(AF_UNIX SOCK_STREAM pack_sockaddr_un);

my ($address, $window, $chunk, $credit_step) = @ARGV;
my $NAME = 'parallel-cc-sup';
my $IDLE_SECONDS = 900;
# These numbers are the same on x86-64 and arm64, apart from prctl's own.
my ($TIOCSCTTY, $TIOCSWINSZ, $TIOCGPTN, $TIOCSPTLCK) = (0x540E, 0x5414, 0x80045430, 0x40045431);
my ($PR_SET_CHILD_SUBREAPER, %SYS_PRCTL) = (36, x86_64 => 157, aarch64 => 167);

# $log holds the frames that the client has not acknowledged, from offset $base.
my ($log, $base, $sent, $link, $caller) = ('', 0, 0, \*STDOUT);
my ($requests, $input, $received, $credited, $input_ended) = ('', '', 0, 0);
my ($started, $pid, $status, $finished, $quit, $last_signal);
my ($timeout, $grace, $term_at, $kill_at, $timed_out);
my ($sink, %sources, $master, $slave, $size);

sub emit { $log .= pack 'a Q> N/a*', @_[0, 1, 2] }
sub nap { select undef, undef, undef, 0.005 }
# Milliseconds on a clock that setting the date does not move.
sub now { (POSIX::times())[0] * 1000 / POSIX::sysconf(POSIX::_SC_CLK_TCK()) }
sub unblock { fcntl $_, F_SETFL, fcntl($_, F_GETFL, 0) | O_NONBLOCK for @_ }
sub would_block { $! == POSIX::EAGAIN() || $! == POSIX::EINTR() }

sub processes {
  opendir my $proc, '/proc' or die "/proc: $!\n";
  my @found;
  for my $id (grep /^\d+$/, readdir $proc) {
    open my $stat, '<', "/proc/$id/stat" or next;
    sysread $stat, my $text, 512;
    push @found, {id => $id, name => $1, state => $2, parent => $3} if $text =~ /\((.*)\) (.) (\d+)/s;
  }
  @found;
}

# Returns whether any child is left.
sub reap {
  my $id;
  while (($id = waitpid -1, POSIX::WNOHANG()) > 0) {
    $status = $? & 127 ? 128 + ($? & 127) : $? >> 8 if $id == $pid;
  }
  $id == 0;
}

# Orphans become our children, so killing children until none is left reaches
# every descendant. Only those that became another user are out of reach.
sub end_descendants {
  kill -9, $pid if $pid && !$finished;
  my $deadline = time + 10;
  while (reap() && time < $deadline) {
    my @children = map $_->{id}, grep $_->{parent} == $$, processes();
    last if @children && !kill 9, @children;
    nap();
  }
}

sub evict_other_supervisors {
  my $deadline = time + 15;
  while (time < $deadline) {
    my @others = map $_->{id}, grep $_->{name} eq $NAME && $_->{state} ne 'Z' && $_->{id} != $$, processes();
    last unless kill 'TERM', @others;
    kill 'CONT', @others;
    nap();
  }
}

sub open_terminal {
  my ($unlocked, $number) = (pack('i', 0)) x 2;
  sysopen $master, '/dev/ptmx', O_RDWR | O_NOCTTY
    and ioctl $master, $TIOCSPTLCK, $unlocked
    and ioctl $master, $TIOCGPTN, $number
    and ioctl $master, $TIOCSWINSZ, $size
    and sysopen $slave, '/dev/pts/' . unpack('i', $number), O_RDWR | O_NOCTTY
    or die "cannot open a terminal: $!\n";
}

sub new_pipe {
  pipe my $reader, my $writer or die "cannot make a pipe: $!\n";
  ($reader, $writer);
}

sub become_command {
  my ($stdio, $env, @argv) = @_;
  $SIG{$_} = 'DEFAULT' for qw(HUP INT QUIT PIPE TERM CHLD);
  POSIX::setsid();
  ioctl $slave, $TIOCSCTTY, 0 if $slave;
  POSIX::dup2(fileno $stdio->[$_], $_) for 0 .. 2;
  delete $ENV{PERL_BADLANG};
  /\A([^=]+)=(.*)\z/s and $ENV{$1} = $2 for @$env;
  exec { $argv[0] } @argv;
  my $why = "$!";
  my $exists = $argv[0] =~ m{/} ? -e $argv[0] : grep -f "$_/$argv[0]", split /:/, $ENV{PATH};
  syswrite STDERR, "$argv[0]: " . ($exists ? $why : 'command not found') . "\n";
  POSIX::_exit($exists ? 126 : 127);
}

sub start_command {
  my ($variables, $payload) = @_;
  my ($dir, $streams, @argv) = split /\0/, $payload, -1;
  my @env = splice @argv, 0, $variables;
  chdir $dir or die "cannot start in $dir: $!\n";
  my @stdio;
  if ($streams eq 'pipes') {
    ($stdio[0], $sink) = new_pipe();
    ($sources{1}, $stdio[1]) = new_pipe();
  } else {
    open_terminal();
    ($sink, $sources{1}, @stdio) = ($master, $master, ($slave) x 3);
  }
  ($sources{2}, $stdio[2]) = new_pipe() if $streams ne 'terminal';
  $pid = fork // die "cannot fork: $!\n";
  become_command(\@stdio, \@env, @argv) unless $pid;
  unblock($sink, values %sources);
  $term_at = now() + $timeout if $timeout;
}

# Until the command has its own group, it is a single process.
sub signal_command { kill(-$_[0], $pid) or kill $_[0], $pid }

# The client cannot be relied on for this: it may be suspended, or out of reach.
sub enforce_timeout {
  if (defined $term_at && now() > $term_at) {
    ($timed_out, $term_at, $kill_at) = (1, undef, now() + $grace);
    signal_command(POSIX::SIGTERM());
  } elsif (defined $kill_at && now() > $kill_at) {
    undef $kill_at;
    signal_command(POSIX::SIGKILL());
  }
}

my %handlers = (
  T => sub { evict_other_supervisors() unless $started },
  D => sub { ($timeout, $grace) = @_ },
  C => sub { $started++ or eval { start_command(@_); 1 } or emit('F', 0, $@) },
  I => sub {
    my $seen = $received - $_[0];
    return if $seen < 0 || $seen >= length $_[1];
    $input .= substr $_[1], $seen;
    $received = $_[0] + length $_[1];
  },
  E => sub { $input_ended = 1 },
  A => sub {
    return if $_[0] <= $base || $_[0] > $base + length $log;
    substr $log, 0, $_[0] - $base, '';
    $base = $_[0];
    undef $link if $sent < $base;
  },
  S => sub {
    return if $_[0] <= $last_signal || !$pid || defined $status;
    $last_signal = $_[0];
    signal_command(ord $_[1]);
  },
  W => sub {
    $size = pack 'S4', $_[0] >> 16, $_[0] & 0xFFFF;
    ioctl $master, $TIOCSWINSZ, $size if $master;
  },
  B => sub {
    delete $sources{ $_[0] };
    ($master, $sink) = () if $_[0] == 1 && $master;
  },
  Q => sub { $quit = 1 },
);

sub read_requests {
  my $n = sysread STDIN, $requests, $chunk, length $requests;
  $quit = 1 if defined $n && !$n;
  while (length $requests >= 13) {
    my ($kind, $number, $length) = unpack 'a Q> N', $requests;
    last if length $requests < 13 + $length;
    my $payload = substr $requests, 13, $length;
    substr $requests, 0, 13 + $length, '';
    $handlers{$kind}->($number, $payload);
  }
}

sub write_input {
  my $n = syswrite $sink, $input, $chunk;
  undef $sink unless $n || would_block();
  substr $input, 0, $n || 0, '';
  my $taken = $received - length $input;
  emit('K', $credited = $taken) if $taken - $credited >= $credit_step;
}

sub read_output {
  my ($fd) = @_;
  my $n = sysread $sources{$fd}, my $data, $chunk;
  emit('O', $fd, $data) if $n;
  delete $sources{$fd} if defined $n ? !$n : !would_block();
  $n;
}

sub write_log {
  my $n = syswrite $link, $log, $chunk, $sent - $base;
  undef $link unless $n || would_block();
  $sent += $n;
}

# A relay takes the place of a broken stream, and says where to go on from.
sub admit_caller {
  my $n = sysread $caller, my $text, 8;
  my $offset = unpack 'Q>', $text;
  if ($n == 8 && $offset >= $base && $offset <= $base + length $log) {
    ($link, $sent) = ($caller, $offset);
    unblock($link);
  }
  undef $caller;
}

sub finish {
  end_descendants();
  for my $fd (keys %sources) {
    # The bound is more than a pipe holds. It stops a writer that we cannot kill.
    for (1 .. 256) { read_output($fd) or last }
  }
  %sources = ();
  emit('X', $status, $timed_out);
  $finished = 1;
}

sub mask {
  my $bits = '';
  vec($bits, fileno $_, 1) = 1 for grep $_, @_;
  $bits;
}

sub ready { $_[1] && vec $_[0], fileno $_[1], 1 }

$0 = $NAME;
@SIG{qw(PIPE CHLD TERM)} = ('IGNORE', sub { }, sub { $quit = 1 });
binmode $_ for \*STDIN, \*STDOUT, \*STDERR;
my $prctl = $SYS_PRCTL{ (POSIX::uname())[4] } or die "unknown processor\n";
syscall($prctl, $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 or die "cannot adopt orphans: $!\n";
my $listener;
socket $listener, AF_UNIX, SOCK_STREAM, 0
  and bind $listener, pack_sockaddr_un("\0$address")
  and listen $listener, 8
  or die "cannot listen: $!\n";
unblock(\*STDOUT, $listener);
emit('H');

until ($quit || !$started && time > $^T + $IDLE_SECONDS) {
  reap();
  enforce_timeout() unless defined $status;
  finish() if defined $status && !$finished;
  undef $sink if $input_ended && $input eq '';
  my $reads = mask(\*STDIN, $listener, $caller, length $log < $window ? values %sources : ());
  my $writes = mask($input ne '' && $sink, $sent < $base + length $log && $link);
  # Waking often covers the command's timeout, and a signal that comes just before the call.
  select($reads, $writes, undef, 0.1) > 0 or next;
  write_log() if ready($writes, $link);
  write_input() if ready($writes, $sink);
  ready($reads, $sources{$_}) and read_output($_) for keys %sources;
  read_requests() if ready($reads, \*STDIN);
  admit_caller() if ready($reads, $caller);
  my $accepted;
  $caller = $accepted if ready($reads, $listener) && accept $accepted, $listener;
}
end_descendants();
