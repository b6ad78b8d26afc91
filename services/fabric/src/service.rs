//! `FabricService`: the tools.

use flotilla_proto::fabric::v1::fabric_service_server::FabricService;
use flotilla_proto::fabric::v1::{
    GetConfigurationRequest, GetConfigurationResponse, GetPatternDetailsRequest,
    GetPatternDetailsResponse, ListModelsRequest, ListModelsResponse, ListPatternsRequest,
    ListPatternsResponse, ListStrategiesRequest, ListStrategiesResponse, Models, RunPatternRequest,
    RunPatternResponse, Strategy,
};
use flotilla_runtime::{Context, Events};
use tonic::{Request, Response, Status};

use crate::run::Run;
use crate::{Fabric, api, configuration, diagnosis, guards};

#[tonic::async_trait]
impl FabricService for Fabric {
    type RunPatternStream = Events<RunPatternResponse>;

    async fn list_patterns(
        &self,
        _: Request<ListPatternsRequest>,
    ) -> Result<Response<ListPatternsResponse>, Status> {
        let patterns = self.api.names("patterns").await.map_err(|error| self.api.explain(error))?;
        Ok(Response::new(ListPatternsResponse { patterns }))
    }

    async fn get_pattern_details(
        &self,
        request: Request<GetPatternDetailsRequest>,
    ) -> Result<Response<GetPatternDetailsResponse>, Status> {
        let name = guards::pattern_name("pattern_name", &request.get_ref().pattern_name)?;
        let api::Pattern { name, description, pattern } =
            diagnosis::pattern(&self.api, "pattern_name", &name).await?;
        Ok(Response::new(GetPatternDetailsResponse { name, description, system_prompt: pattern }))
    }

    async fn run_pattern(
        &self,
        request: Request<RunPatternRequest>,
    ) -> Result<Response<Self::RunPatternStream>, Status> {
        let run = Run::start(self, &Context::of(&request)?, request.into_inner()).await?;
        Ok(Response::new(run.into_events()))
    }

    async fn list_models(
        &self,
        _: Request<ListModelsRequest>,
    ) -> Result<Response<ListModelsResponse>, Status> {
        let listed = self.api.models().await.map_err(|error| self.api.explain(error))?;
        let vendors = listed.vendors.into_iter().flatten();
        let vendors =
            vendors.map(|(name, names)| (name, Models { names: names.unwrap_or_default() }));
        let models = listed.models.unwrap_or_default();
        Ok(Response::new(ListModelsResponse { models, vendors: vendors.collect() }))
    }

    async fn list_strategies(
        &self,
        _: Request<ListStrategiesRequest>,
    ) -> Result<Response<ListStrategiesResponse>, Status> {
        let listed = self.api.strategies().await.map_err(|error| self.api.explain(error))?;
        let message =
            |api::Strategy { name, description, prompt }| Strategy { name, description, prompt };
        Ok(Response::new(ListStrategiesResponse {
            strategies: listed.into_iter().map(message).collect(),
        }))
    }

    async fn get_configuration(
        &self,
        _: Request<GetConfigurationRequest>,
    ) -> Result<Response<GetConfigurationResponse>, Status> {
        let entries = self.api.configuration().await.map_err(|error| self.api.explain(error))?;
        Ok(Response::new(configuration::masked(entries)))
    }
}
