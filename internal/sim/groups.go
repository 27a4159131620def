package sim

type groupHistory struct{}

type groupClients struct{}

type coordinatorReplica struct{}

func (r *watchedReplica) openCoordinator() bool { return false }

func (r *run) beginGroups() {}

func (r *run) endGroups() {}
