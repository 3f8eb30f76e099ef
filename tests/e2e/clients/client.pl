# Usage: client.pl PORT. See test_clients.py.
use strict;
use warnings;
use Cache::Memcached::Fast;

my $cache = Cache::Memcached::Fast->new({servers => ["127.0.0.1:$ARGV[0]"]});

sub work {
    my ($key) = @_;
    my @names = map { "$key:$_" } 1 .. 60;
    (grep { $_ } $cache->set_multi(map { [$_, {name => $_}] } @names))[59] or die "set_multi\n";
    my $found = $cache->get_multi(@names, 'absent');
    (grep { $found->{$_} && $found->{$_}{name} eq $_ } @names) == 60 or die "get_multi\n";
    $cache->set($key, 10) && $cache->incr($key, 5) == 15 or die "incr\n";
    my ($token) = @{$cache->gets($key)};
    $cache->cas($key, $token, 'a') && !$cache->cas($key, $token, 'b') or die "cas\n";
    $cache->append($key, 'z') && $cache->gat(100, $key) eq 'az' or die "gat\n";
    $cache->delete($key) && !defined $cache->get($key) or die "delete\n";
}

$| = 1;
while (my $line = <STDIN>) {
    chomp $line;
    print eval { work($line); 1 } ? "ok\n" : $@;
}
