# LWHF alone trains badly; loss.cross_entropy=0 gives that pure form.
cross_entropy: 1
lwhf: 300
