# An Alertmanager configuration that sends each team's alerts to its own Slack channel. See docs/monitoring.md.
route:
  # What no team's route takes: the operator's health, bad nodes, and other namespaces.
  receiver: platform
  group_by: [alertname, cluster, namespace]
  group_wait: 30s
  routes:
    # One of these for each team.
    - matchers: ['alertname =~ "Holdfast.*"', 'namespace =~ "research|research-.*"']
      receiver: research

receivers:
  - name: platform
    slack_configs:
      # Each file holds the address of an incoming webhook. Slack ties a webhook to one channel.
      - api_url_file: /etc/alertmanager/secrets/slack/platform
        title: &title '{{ .CommonLabels.alertname }}{{ with .CommonLabels.namespace }} in {{ . }}{{ end }}'
        text: &text |-
          {{ range .Alerts.Firing }}{{ .Annotations.summary }}
          {{ .Annotations.description }}
          {{ end }}

  - name: research
    slack_configs:
      - api_url_file: /etc/alertmanager/secrets/slack/research
        title: *title
        text: *text
