# The runners have Baton installed and can reach the server. The environments "staging" and "production" each have the
# variable BATON_SERVER and the secret BATON_KEY.
name: deploy
on:
  pull_request:
  push:
    branches: [main]
# One deploy at a time, so that an older commit cannot land after a newer one.
concurrency: deploy-${{ github.ref }}
jobs:
  test:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: baton check flows && baton test flows
  staging:
    if: github.event_name == 'push'
    needs: test
    runs-on: self-hosted
    environment: staging
    env:
      BATON_SERVER: ${{ vars.BATON_SERVER }}
      BATON_KEY: ${{ secrets.BATON_KEY }}
    steps:
      - uses: actions/checkout@v4
      - run: ./deploy.sh
      - run: baton start report --wait
  production:
    needs: staging
    runs-on: self-hosted
    environment: production
    env:
      BATON_SERVER: ${{ vars.BATON_SERVER }}
      BATON_KEY: ${{ secrets.BATON_KEY }}
    steps:
      - uses: actions/checkout@v4
      - run: ./deploy.sh
