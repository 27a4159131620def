version: "2"

run:
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the code that the simulator steps is kept from real time and global randomness.
      - linters: [forbidigo]
        path-except: ^internal/(raft|event|store|engine|witness|command|partition|controller|coordinator)/
      - linters: [forbidigo]
        path: _test\.go$

  settings:
    govet:
      enable: [nilness, unusedwrite]

    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: context-as-argument
          arguments: [{allow-types-before: '*testing.T,testing.TB'}]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: time-naming
        - name: var-declaration

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          pkg: ^time$
          msg: the simulator steps this code, so take the time as an argument
        - pattern: ^rand\.(Int|Uint|Float|NormFloat|ExpFloat|N$|Perm|Shuffle|Read|Seed|Text|Prime)\w*$
          pkg: ^(math|crypto)/rand(/v2)?$
          msg: one seed must replay one run, so draw from a source that is passed in

    # Outside tests, imports point down this list of layers only:
    #
    #   sim and quorlogtest, chaos, cli, backup, broker, console, diagnose, kafka, service, witness, operator,
    #   coordinator, controller, access, partition, batch, the root package, host, command, engine, transport, secure, store, event, raft, lograte, wire
    #
    # A layer's rule denies it to every internal package but itself and those above it.
    # So a new package can import no layer until it is given its place here.
    depguard:
      rules:
        sim:
          files: ['${config-path}/{internal,broker,cmd/quorlog}/**', '${config-path}/*.go', '!$test', '!**/internal/sim/**']
          deny:
            - {pkg: github.com/quorlog/quorlog/internal/sim, desc: &down imports point down the list of layers in .golangci.yml}
            - {pkg: github.com/quorlog/quorlog/quorlogtest, desc: *down}
        cli:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '${config-path}/broker/**', '!$test', '!**/internal/{sim,chaos,cli}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/cli, desc: *down}]
        backup:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '${config-path}/broker/**', '!$test', '!**/internal/{sim,chaos,cli,backup}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/backup, desc: *down}]
        broker:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli}/**']
          deny: [{pkg: github.com/quorlog/quorlog/broker, desc: *down}]
        console:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/console, desc: *down}]
        diagnose:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,chaos,cli,console,diagnose}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/diagnose, desc: *down}]
        kafka:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/kafka$, desc: *down}]
        service:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/service, desc: *down}]
        witness:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/witness, desc: *down}]
        operator:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,chaos,cli,backup,console,diagnose,kafka,service,witness,operator}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/operator, desc: *down}]
        coordinator:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/coordinator, desc: *down}]
        controller:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/controller, desc: *down}]
        access:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,access}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/access, desc: *down}]
        partition:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/partition, desc: *down}]
        batch:
          files: ['${config-path}/internal/**', '${config-path}/*.go', '!$test', '!**/internal/{sim,chaos,cli,backup,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/batch, desc: *down}]
        root:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch}/**']
          deny: [{pkg: github.com/quorlog/quorlog$, desc: *down}]
        host:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/host, desc: *down}]
        command:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host,command}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/command, desc: *down}]
        engine:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host,command,engine}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/engine, desc: *down}]
        transport:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host,command,engine,transport}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/transport, desc: *down}]
        store:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host,command,engine,transport,store}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/store, desc: *down}]
        raft:
          files: ['${config-path}/internal/**', '!$test', '!**/internal/fuzztest/**', '!**/internal/{sim,cli,console,diagnose,kafka,service,witness,operator,coordinator,controller,partition,batch,host,command,engine,transport,store,event,raft}/**']
          deny: [{pkg: github.com/quorlog/quorlog/internal/raft, desc: *down}]

        library-without-kafka:
          files: ['${config-path}/*.go', '${config-path}/internal/{host,command,engine,transport,secure,store,event,raft,lograte,wire}/**', '!$test']
          deny:
            - {pkg: github.com/twmb/franz-go, desc: &codec users of the Raft library must not have to build Kafka's codec}
            - {pkg: github.com/quorlog/quorlog/internal/kafkaerr, desc: *codec}

        protocol-without-io:
          files: ['${config-path}/internal/raft/**', '!$test']
          deny:
            - {pkg: os, desc: &pure the protocol does no I/O and has one owner}
            - {pkg: net, desc: *pure}
            - {pkg: sync, desc: *pure}
