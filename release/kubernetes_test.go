//go:build linux

package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const (
	namespace     = "default"
	clusterDomain = "cluster.test"
)

var variableReference = regexp.MustCompile(`\$\(\w+\)`)

type manifest struct {
	service core.Service
	budget  policy.PodDisruptionBudget
	set     apps.StatefulSet
}

// readManifest decodes as the API server does: case counts, and a field may be neither unknown nor repeated.
func readManifest(t *testing.T) (m manifest) {
	documents, objects := strings.Split(read(t, "../deploy/kubernetes.yaml"), "\n---\n"), []any{&m.service, &m.budget, &m.set}
	if len(documents) != len(objects) {
		t.Fatalf("the manifest has %d objects", len(documents))
	}
	for i, document := range documents {
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		must(t, err)
		if faults, err := strictjson.UnmarshalStrict(text, objects[i]); err != nil || len(faults) > 0 {
			t.Fatal(err, faults)
		}
	}
	return m
}

func TestTheManifestsPartsAgree(t *testing.T) {
	m := readManifest(t)
	pod := m.set.Spec.Template
	selects := func(selector map[string]string) bool {
		return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
	}
	apart := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	for claim, holds := range map[string]bool{
		"the kinds are those decoded": fmt.Sprint(m.service.GroupVersionKind(), m.budget.GroupVersionKind(), m.set.GroupVersionKind()) ==
			"/v1, Kind=Service policy/v1, Kind=PodDisruptionBudget apps/v1, Kind=StatefulSet",
		"the set owns its pods":        selects(m.set.Spec.Selector.MatchLabels),
		"the service names them":       selects(m.service.Spec.Selector) && m.set.Spec.ServiceName == m.service.Name && m.service.Spec.ClusterIP == core.ClusterIPNone,
		"unready pods have names":      m.service.Spec.PublishNotReadyAddresses,
		"pods start together":          m.set.Spec.PodManagementPolicy == apps.ParallelPodManagement,
		"one may be evicted at a time": selects(m.budget.Spec.Selector.MatchLabels) && m.budget.Spec.MaxUnavailable.IntValue() == 1,
		"a stuck node is soon killed":  *pod.Spec.Containers[0].LivenessProbe.TerminationGracePeriodSeconds <= 60,
		"no two share a host":          selects(apart.LabelSelector.MatchLabels) && apart.TopologyKey == core.LabelHostname,
		"no variables are added":       !*pod.Spec.EnableServiceLinks,
		"the image is this version":    pod.Spec.Containers[0].Image == "quorlog:"+sourceOf(t, "..").version,
	} {
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
}

// A kubelet runs the StatefulSet's pods.
type kubelet struct {
	manifest
	*network
	operator client
	pods     []*container
	// secrets has the files of each.
	secrets map[string][]string
}

func (k *kubelet) spec() core.Container { return k.set.Spec.Template.Spec.Containers[0] }

func (k *kubelet) pod(ordinal int) *container {
	t, pod, name := k.t, k.set.Spec.Template.Spec, fmt.Sprintf("%s-%d", k.set.Name, ordinal)
	fields, env := map[string]string{"metadata.name": name, "metadata.namespace": namespace}, map[string]string{}
	expand := func(text string) string {
		return variableReference.ReplaceAllStringFunc(text, func(reference string) string { return cmp.Or(env[reference[2:len(reference)-1]], reference) })
	}
	for _, variable := range k.spec().Env {
		if env[variable.Name] = expand(variable.Value); variable.ValueFrom != nil {
			env[variable.Name] = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
	}
	c := readDockerfile(t).container(name, k.spec().Args)
	if k.spec().Command != nil {
		t.Fatal("the pod does not use the image's entry point")
	}
	for i, arg := range c.command {
		c.command[i] = expand(arg)
	}
	for variable, value := range env {
		c.env[variable] = value
	}
	c.user = fmt.Sprintf("%d:%d", *pod.SecurityContext.RunAsUser, *pod.SecurityContext.RunAsGroup)
	c.grace = min(time.Duration(*pod.TerminationGracePeriodSeconds)*time.Second, time.Minute)
	volumes := map[string]string{}
	for _, claim := range k.set.Spec.VolumeClaimTemplates {
		volumes[claim.Name] = t.TempDir()
		run(t, volumes[claim.Name], "mkdir", "lost+found")
	}
	for _, volume := range pod.Volumes {
		volumes[volume.Name] = t.TempDir()
		// Each name is a link through another, which a kubelet turns to a new directory when the secret changes.
		const script = `install -D --mode="$0" --target-directory=..first "$@"; ln -s ..first ..data; ln -s ..data/* .`
		mode := fmt.Sprintf("%o", *volume.Secret.DefaultMode)
		run(t, volumes[volume.Name], "sh", append([]string{"-ec", script, mode}, k.secrets[volume.Secret.SecretName]...)...)
	}
	for _, mount := range k.spec().VolumeMounts {
		c.volumes[mount.MountPath] = volumes[mount.Name]
	}
	return c
}

func (k *kubelet) probe(pod *container, p *core.Probe) error {
	for _, port := range k.spec().Ports {
		if get := p.HTTPGet; port.Name == get.Port.String() {
			url := fmt.Sprintf("%s://%s:%d%s", strings.ToLower(string(get.Scheme)), pod.address, port.ContainerPort, get.Path)
			return probe(url, time.Duration(p.TimeoutSeconds)*time.Second)
		}
	}
	return fmt.Errorf("the pod has no port %s", &p.HTTPGet.Port)
}

// admit publishes a pod's names only once it is running, which is as late as a cluster might.
func (k *kubelet) admit(pod *container) {
	eventually(k.t, "the startup probe", func() error { return k.probe(pod, k.spec().StartupProbe) })
	must(k.t, k.probe(pod, k.spec().LivenessProbe))
	service := fmt.Sprintf("%s.%s.svc.%s", k.service.Name, namespace, clusterDomain)
	k.publish(pod, service, pod.hostname+"."+service)
}

func (k *kubelet) awaitReady(pods ...*container) {
	for _, pod := range pods {
		eventually(k.t, "the readiness probe", func() error { return k.probe(pod, k.spec().ReadinessProbe) })
	}
}

// newKubelet makes the certificates and the secret as the docs say.
func newKubelet(t *testing.T, n *network) *kubelet {
	n.search = []string{namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain}
	k := &kubelet{manifest: readManifest(t), network: n, operator: hostProgram(t), secrets: map[string][]string{}}
	k.operator.run(t, "", documented(t, "quorlog certs")[1:]...)
	for _, flag := range documented(t, "kubectl create secret generic")[5:] {
		k.addToSecret(strings.TrimPrefix(flag, "--from-file="))
	}
	return k
}

func (k *kubelet) addToSecret(file string) {
	name := documented(k.t, "kubectl create secret generic")[4]
	k.secrets[name] = append(k.secrets[name], filepath.Join(k.operator().Dir, file))
}

func (k *kubelet) scaleUp(replicas int32) {
	for len(k.pods) < int(replicas) {
		pod := k.pod(len(k.pods))
		k.pods = append(k.pods, pod)
		pod.start(k.network)
		k.admit(pod)
	}
}

func TestTheStatefulSetFoundsRestartsAndGrows(t *testing.T) {
	sandboxed(t, func(_ source, n *network) {
		k := newKubelet(t, n)
		if k.scaleUp(1); k.probe(k.pods[0], k.spec().ReadinessProbe) == nil {
			t.Error("the first pod is ready before the others exist")
		}
		k.scaleUp(*k.set.Spec.Replicas)
		k.awaitReady(k.pods...)
		// This is a rolling update, after which every address has changed.
		mainJob(t, client(k.pods[0].client).with("--brokers", "quorlog.default.svc:9092"), func() {
			for _, pod := range slices.Backward(k.pods) {
				pod.restart()
				k.admit(pod)
				k.awaitReady(pod)
			}
			k.awaitReady(k.pods...)
		})
		contains(t, client(k.pods[0].exec).run(t, "", documented(t, "kubectl exec quorlog-0 --")[4:]...), "intact")

		k.operator.run(t, "", "certs", "--node", "4=quorlog-3.quorlog.default.svc,quorlog.default.svc")
		k.addToSecret("quorlog-certs/node-4.pem")
		k.scaleUp(4)
		k.awaitReady(k.pods...)
		contains(t, client(k.pods[3].client).run(t, "", "node", "list"), "quorlog-0.quorlog.default.svc:9092", "quorlog-3.quorlog.default.svc:9092")
	})
}

// With parallel pods, Kubernetes' controller deletes the last one without a look at the others.
func TestAnUpdateWhileAPodIsDownKeepsTheMajority(t *testing.T) {
	sandboxed(t, func(_ source, n *network) {
		k := newKubelet(t, n)
		k.scaleUp(*k.set.Spec.Replicas)
		k.awaitReady(k.pods...)
		down, user, updated := k.pods[0], client(k.pods[1].client), k.pods[2]
		mainJob(t, user, func() {
			must(t, down.process.cmd.Process.Kill())
			updated.process.terminate()
			updated.process.awaitLine("goes on serving")
			updated.process.terminate() // as a kubelet may that has restarted
			user.run(t, "tea", "produce", "meanwhile")

			down.replace()
			k.admit(down)
			updated.process.awaitEnd(updated.grace)
			user.run(t, "tea", "produce", "meanwhile")
			updated.replace()
			k.admit(updated)
			k.awaitReady(k.pods...)
		})

		// Scaling to zero ends even if the first pod to go leaves the others a bare majority.
		k.pods[2].process.stop(updated.grace)
		k.pods[1].process.terminate()
		k.pods[1].process.awaitLine("goes on serving")
		k.pods[0].process.stop(updated.grace)
		k.pods[1].process.awaitEnd(updated.grace)
		for _, pod := range k.pods {
			pod.replace()
			k.admit(pod)
		}
		k.awaitReady(k.pods...)
		contains(t, user.run(t, "", "consume", "meanwhile"), "tea\ntea\n")
	})
}
